use clap::Subcommand;

use crate::cli::{App, flags};
use crate::engine::{Event, Project};
use crate::model::{Result, Version};
use crate::report::json::{Document, InstallJson, InstalledJson};
use crate::report::text::table;
use crate::rocm::{GETTING_ONE, Installs};

/// List, fetch, remove and use ROCm installs
#[derive(Subcommand)]
pub enum Rocm {
    /// List the installs, oldest first
    List,
    /// Unpack Debian's ROCm releases side by side, or fetch a declared install
    ///
    /// Each of Debian's takes about 1.3 GB, and needs no root.
    #[command(after_help = "Example:\n  gpubisect rocm install 5.2 5.7 6.4 7.2")]
    Install {
        #[arg(required = true, value_name = "VERSION")]
        versions: Vec<Version>,
        /// Further Debian packages to put in each, such as librocblas-dev
        #[arg(long, value_name = "PACKAGE", value_delimiter = ',')]
        with: Vec<String>,
        /// [default: the one that apt uses]
        #[arg(long, value_name = "URL")]
        mirror: Option<String>,
    },
    /// Remove installs that gpubisect fetched. Their results stay
    Remove {
        #[arg(required = true, value_name = "VERSION")]
        names: Vec<String>,
    },
    /// Run a command under one install
    #[command(after_help = "Example:\n  gpubisect rocm exec 5.7 -- hipcc --version")]
    Exec {
        #[arg(value_name = "VERSION")]
        name: String,
        /// What a bare hipcc builds for [default: the GPU's, or gfx90a]
        #[arg(long, value_parser = flags::arch)]
        arch: Option<String>,
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "CMD")]
        command: Vec<String>,
    },
}

fn list(app: &App, installs: &Installs) -> Result<()> {
    let header = ["name", "version", "fingerprint", "source", "location"].map(String::from);
    let (mut entries, mut rows, usual) =
        (Vec::new(), vec![header], installs.usual().map(|usual| &usual.name));
    for install in &installs.all {
        let fingerprint = installs.fingerprint(install).unwrap_or_else(|error| {
            app.console.show(Event::Warning(error.to_string()));
            None
        });
        let is_usual = usual == Some(&install.name);
        entries.push(InstallJson {
            name: &install.name,
            version: &install.version,
            fingerprint: fingerprint.clone(),
            source: install.source(),
            location: install.address(),
            default: is_usual,
        });
        rows.push([
            format!("{}{}", install.name, if is_usual { " *" } else { "" }),
            install.version.to_string(),
            fingerprint.unwrap_or("-".into()),
            install.source().into(),
            install.address(),
        ]);
    }
    let text =
        if entries.is_empty() { format!("no ROCm installs found; {GETTING_ONE}\n") } else { table(0, rows) };
    app.print(|| Document::Installs { installs: entries }, || text)
}

impl Rocm {
    pub fn run(self, app: &App) -> Result<()> {
        let (home, events) = (app.home()?, app.events());
        let site =
            Project::own(app.global.suite.as_deref(), &home, &events)?.map(|project| project.suite.site);
        let installs = home.installs(site.as_ref(), &events);
        match self {
            Self::List => list(app, &installs),
            Self::Install { versions, with, mirror } => {
                let done = home.install(&versions, &installs, (mirror.as_deref(), &with), &events)?;
                let entries = done.iter().map(|(version, location)| InstalledJson { version, location });
                app.print(
                    || Document::Installed { installs: entries.collect() },
                    || {
                        done.iter()
                            .map(|(version, place)| format!("ROCm {version} is in {place}\n"))
                            .collect()
                    },
                )
            }
            Self::Remove { names } => {
                let chosen = names.iter().map(|name| installs.one(name)).collect::<Result<Vec<_>>>()?;
                chosen.iter().try_for_each(|install| home.uninstall(install))?;
                let names: Vec<&str> = chosen.iter().map(|install| install.name.as_str()).collect();
                app.print(
                    || Document::Removed { removed: names.clone() },
                    || names.iter().map(|name| format!("removed ROCm {name}\n")).collect(),
                )
            }
            Self::Exec { name, arch, command } => {
                home.exec(installs.one(&name)?, &installs, arch, &command, &events)
            }
        }
    }
}
