//! Reads the help of every command, for the tests that must not miss a new command or flag.

use crate::common::World;

/// Each command, as the words that call it, with its help. The program itself has no words.
pub fn all_helps() -> Vec<(String, String)> {
    let mut helps = Vec::new();
    gather(&World::new(), "", &mut helps);
    helps
}

/// The names of the commands that a help lists.
pub fn subcommands(help: &str) -> Vec<&str> {
    let list = help.split("\nCommands:\n").nth(1).unwrap_or_default();
    let entries = list.lines().take_while(|line| !line.is_empty());
    let names = entries.map(|entry| entry[2..].split(' ').next().unwrap());
    names
        .filter(|name| !name.is_empty() && *name != "help")
        .collect()
}

fn gather(world: &World, command: &str, helps: &mut Vec<(String, String)>) {
    let help = world.run(&format!("{command} --help")).exits(0).out;
    for name in subcommands(&help) {
        gather(world, format!("{command} {name}").trim(), helps);
    }
    helps.push((command.into(), help));
}
