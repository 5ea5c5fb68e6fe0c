//! Files that are generated from the command line's and the suite's own definitions.

use camino::{Utf8Path, Utf8PathBuf};
use clap::Subcommand;

use crate::cli::output;
use crate::model::{OrUnfit, Result};
use crate::suite::schema;
use crate::workdir::output::{Draft, FolderForm, OutputFolder, Seal, start_of};

#[derive(Subcommand)]
pub enum Generate {
    /// Print a shell's completions
    #[command(after_help = "Example:\n  source <(gpubisect completions bash)")]
    Completions {
        /// The shell to write them for
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    #[command(after_help = "Example:\n  gpubisect man ~/.local/share/man/man1")]
    Man {
        /// The folder, which may hold other pages too
        #[arg(value_name = "DIR")]
        folder: Utf8PathBuf,
    },
    /// Print the JSON Schema of a suite file
    #[command(after_help = "Example:\n  gpubisect schema > suite.schema.json")]
    Schema,
}

const MAN_SEAL: Seal = Seal {
    comment_start: r#".\""#,
    comment_end: "",
};

fn write_man_pages(program: clap::Command, folder: &Utf8Path) -> Result<()> {
    let form = FolderForm {
        noun: "a man page",
        // The folder is shared with other programs' pages, and gets no list of ours.
        list: None,
        inner_folders: &[],
        has_name: |name| {
            name == "gpubisect.1" || (name.starts_with("gpubisect-") && name.ends_with(".1"))
        },
        recognises: Box::new(|file| {
            Ok(start_of(file)?.contains(".el .ds Aq '\n.TH gpubisect")
                && !MAN_SEAL.is_broken(file)?)
        }),
        keeps_earlier_files: true,
    };
    let mut command = program.disable_help_subcommand(true);
    command.build();
    OutputFolder::claim(folder, form)?.write(|draft| put_man_pages(&command, draft))
}

/// Adds the page of a command, and those of all the commands below it.
fn put_man_pages(command: &clap::Command, draft: &Draft) -> Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    let name = page.get_filename();
    let mut text = Vec::new();
    page.render(&mut text)
        .or_unfit("write", Utf8Path::new(&name))?;
    draft.put(&name, MAN_SEAL.put_on(&String::from_utf8_lossy(&text)))?;
    command
        .get_subcommands()
        .filter(|below| !below.is_hide_set())
        .try_for_each(|below| put_man_pages(below, draft))
}

impl Generate {
    /// `program` is the definition of the whole command line.
    pub fn run(self, mut program: clap::Command) -> Result<()> {
        match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut program, "gpubisect", &mut script);
                output::verbatim(&String::from_utf8_lossy(&script))
            }
            Self::Man { folder } => write_man_pages(program, &folder),
            Self::Schema => output::verbatim(&format!("{:#}\n", schema().as_value())),
        }
    }
}
