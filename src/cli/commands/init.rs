use camino::Utf8PathBuf;
use clap::Args;

use crate::cli::App;
use crate::model::Result;
use crate::project::init::init;
use crate::report::json::Document;
use crate::report::next;

/// Write a first gpubisect.yaml for a project
///
/// It recognises CMake with CTest, Catch2 or GoogleTest, make, lit, pytest, Julia and HIP programs.
#[derive(Args)]
#[command(after_help = "Example:\n  gpubisect init ~/burner")]
pub struct Init {
    /// The top folder of the project
    #[arg(default_value = ".", value_name = "DIR")]
    folder: Utf8PathBuf,
}

impl Init {
    pub fn run(self, app: &App) -> Result<()> {
        let (path, found) = init(&self.folder)?;
        let about = if found.is_empty() {
            "with an example to replace".into()
        } else {
            format!("for {}", found.join(", "))
        };
        app.print(
            || Document::Initialised {
                path: &path,
                recognised: &found,
            },
            || format!("wrote {path}, {about}\n") + &next::line("gpubisect run"),
        )
    }
}
