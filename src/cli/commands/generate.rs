//! Files that are generated from the command line's and the suite's own definitions.

use camino::Utf8PathBuf;
use clap::{CommandFactory, Subcommand};

use crate::cli::{Cli, output};
use crate::model::{OrUnfit, Result};
use crate::suite::schema;

#[derive(Subcommand)]
pub enum Generate {
    /// Print a shell's completions
    #[command(after_help = "Example:\n  source <(gpubisect completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(after_help = "Example:\n  gpubisect man ~/.local/share/man/man1")]
    Man {
        #[arg(value_name = "DIR")]
        folder: Utf8PathBuf,
    },
    /// Print the JSON Schema of a suite file
    Schema,
}

impl Generate {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "gpubisect", &mut script);
                output::raw(&String::from_utf8_lossy(&script))
            }
            Self::Man { folder } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .or_unfit("write in", &folder),
            Self::Schema => output::raw(&format!("{:#}\n", schema().as_value())),
        }
    }
}
