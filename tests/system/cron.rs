//! Real cron runs the line that `nightly --print-cron` prints.

use crate::common::*;

/// A cron daemon that the test started, and the path of its file in /etc/cron.d. Dropping this ends
/// the one and removes the other.
struct Cron(std::process::Child, String);

impl Drop for Cron {
    fn drop(&mut self) {
        let _ = (std::fs::remove_file(&self.1), self.0.kill(), self.0.wait());
    }
}

#[test]
fn a_break_is_bisected_and_told_from_cron() {
    let world = World::named("cron 100% ");
    world.history(0);
    world.suite("tests:\n  t: {run: '[ $(cat n) -lt 3 ]'}\nnightly:\n  notify: cat >../scratch/draft && mv ../scratch/draft ../scratch/news");
    let flags = format!("--work-dir '{}'", world.path("work"));
    world
        .run(&format!("nightly {flags} --notify true"))
        .exits(0);
    let ids: Vec<String> = (1..6).map(|n| world.commit(n)).collect();
    let line = world
        .run(&format!("nightly {flags} --print-cron"))
        .exits(0)
        .out
        .replace("0 2 * * *", "* * * * * root");
    let file = format!("/etc/cron.d/gpubisect-test-{}", std::process::id());
    std::fs::write(&file, line).unwrap();
    // If the system's own daemon is running, ours exits, and that one reads the file.
    let _cron = Cron(world.command("cron").arg("-f").spawn().unwrap(), file);
    wait_until("cron has run it", || !world.scratch("news").is_empty());
    assert_eq!(
        finding(&serde_json::from_str(&world.scratch("news")).unwrap())["first_bad"],
        ids[2]
    );
}
