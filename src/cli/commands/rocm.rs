use clap::{Args, Subcommand};
use indicatif::HumanBytes;
use itertools::Itertools;

use crate::cli::{App, flags};
use crate::model::{Event, Result, Version};
use crate::project::Project;
use crate::report::json::{AvailableJson, Document, InstallJson, InstalledJson};
use crate::report::next;
use crate::report::text::table;
use crate::rocm::published::Offer;
use crate::rocm::{Active, GETTING_ONE, Installs};
use crate::toolchain::releases::{self, Available, Catalog, Installer, Maker, Stock, Wanted};

/// List, fetch, remove and use ROCm installs
#[derive(Subcommand)]
pub enum Rocm {
    /// List the installs, oldest first. A star marks the one that is used when none is named
    List {
        /// List what is published instead, with the size of each download
        #[arg(long)]
        available: bool,
        #[command(flatten)]
        sources: Sources,
    },
    /// Download releases and keep them side by side, without root
    ///
    /// 5.2, 5.7, 6.4 and 7.2 are Debian's builds, of about 1.3 GB each. Any other is AMD's own, unless
    /// it is declared with a `fetch` command.
    #[command(after_help = "Example:\n  gpubisect rocm install 5.2 5.7 6.4 7.2")]
    Install {
        /// The releases, such as 5.7 or 6.4.3
        #[arg(required = true, value_name = "VERSION")]
        versions: Vec<Version>,
        /// Libraries to put in each, such as rocblas, or further packages
        #[arg(long, value_name = "PACKAGE", value_delimiter = ',')]
        with: Vec<String>,
        #[command(flatten)]
        sources: Sources,
    },
    /// Remove installs that gpubisect fetched. Their results stay
    #[command(after_help = "Example:\n  gpubisect rocm remove 5.2")]
    Remove {
        /// The installs, as `rocm list` names them
        #[arg(required = true, value_name = "VERSION")]
        names: Vec<String>,
    },
    /// Run a command under one install
    #[command(after_help = "Example:\n  gpubisect rocm exec 5.7 -- hipcc --version")]
    Exec {
        /// The install, as `rocm list` names it
        #[arg(value_name = "VERSION")]
        name: String,
        /// What a bare hipcc builds for [default: the GPU's, or gfx90a]
        #[arg(long, value_parser = flags::arch)]
        arch: Option<String>,
        /// The program and its arguments
        #[arg(
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true,
            value_name = "CMD"
        )]
        command: Vec<String>,
    },
}

#[derive(Args)]
pub struct Sources {
    /// Whose builds: amd or debian
    #[arg(long, value_name = "MAKER", value_parser = flags::word::<Maker>)]
    from: Option<Maker>,
    /// A Debian mirror [default: the one that apt uses]
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
    /// The GPU that a tarball's libraries are for [default: the queue's, this machine's, or gfx90a]
    #[arg(long, value_parser = flags::arch)]
    arch: Option<String>,
}

impl Sources {
    fn wanted<'a>(&'a self, libraries: &'a [String]) -> Wanted<'a> {
        Wanted {
            maker: self.from,
            mirror: self.mirror.as_deref(),
            libraries,
            arch: self.arch.as_deref(),
        }
    }
}

/// The nightlies share one line of the text, and the JSON has each.
fn list_available(app: &App, installs: &Installs, offers: &[Available]) -> Result<()> {
    let is_installed = |offer: &Offer| {
        installs
            .all
            .iter()
            .any(|install| install.version == offer.version && install.missing().is_none())
    };
    let size = |bytes: Option<u64>| bytes.map_or("-".into(), |bytes| HumanBytes(bytes).to_string());
    let (nightlies, releases): (Vec<_>, Vec<_>) = offers
        .iter()
        .partition(|available| available.offer.version.date().is_some());
    let row = |Available { offer, bytes }: &&Available| {
        [
            offer.version.to_string(),
            offer.source(),
            size(*bytes),
            if is_installed(offer) { "installed" } else { "" }.into(),
        ]
    };
    let header = ["version", "source", "download", ""].map(String::from);
    let mut text = table(0, [header].into_iter().chain(releases.iter().map(row)));
    if let Some((first, last)) = nightlies
        .iter()
        .filter_map(|nightly| nightly.offer.version.date())
        .minmax()
        .into_option()
    {
        let latest = size(nightlies.iter().rev().find_map(|nightly| nightly.bytes));
        text += &format!(
            "nightlies: {}, from {first} to {last}; the latest is {latest}\n",
            nightlies.len()
        );
    }
    let available = offers
        .iter()
        .map(|Available { offer, bytes }| AvailableJson {
            version: &offer.version,
            source: offer.source(),
            bytes: *bytes,
            installed: is_installed(offer),
        });
    app.print(
        || Document::Available {
            available: available.collect(),
        },
        || text,
    )
}

fn list(app: &App, installs: &Installs) -> Result<()> {
    let header = [
        "name",
        "version",
        "fingerprint",
        "source",
        "location",
        "provenance",
    ]
    .map(String::from);
    let mut entries = Vec::new();
    let mut rows = vec![header];
    let usual = installs.usual().map(|usual| &usual.name);
    for install in &installs.all {
        let active = installs
            .activate_if_present(install)
            .unwrap_or_else(|error| {
                app.console.show(Event::Warning(error.to_string()));
                None
            });
        let provenance = active.as_ref().and_then(Active::provenance);
        let fingerprint = active.map(|active| active.fingerprint);
        let is_usual = usual == Some(&install.name);
        entries.push(InstallJson {
            name: &install.name,
            version: &install.version,
            fingerprint: fingerprint.clone(),
            provenance: provenance.clone(),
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
            provenance.unwrap_or_default(),
        ]);
    }
    let text = if entries.is_empty() {
        format!("no ROCm installs found; {GETTING_ONE}\n")
    } else {
        table(0, rows)
    };
    app.print(|| Document::Installs { installs: entries }, || text)
}

impl Rocm {
    pub fn run(self, app: &App) -> Result<()> {
        let home = app.home()?;
        let events = app.events();
        let site = Project::own(app.global.suite.as_deref(), &home, &events)?
            .map(|project| project.suite.site);
        let installs = home.installs(site.as_ref(), &events);
        match self {
            Self::List {
                available: false, ..
            } => list(app, &installs),
            Self::List { sources, .. } => list_available(
                app,
                &installs,
                &Catalog::new(&home, &events).available(&sources.wanted(&[]))?,
            ),
            Self::Install {
                versions,
                with,
                sources,
            } => {
                let mut installer =
                    Installer::new(&home, &installs, sources.wanted(&with), &events);
                let done = installer.install(&versions)?;
                let entries = done.iter().map(|done| InstalledJson {
                    version: &done.version,
                    location: &done.address,
                });
                app.print(
                    || Document::Installed {
                        installs: entries.collect(),
                    },
                    || {
                        let lines = done
                            .iter()
                            .map(|done| format!("ROCm {} is in {}\n", done.version, done.address));
                        let versions = done.iter().map(|done| &done.version).join(",");
                        lines.collect::<String>()
                            + &next::line(&format!("gpubisect run --rocm {versions}"))
                    },
                )
            }
            Self::Remove { names } => {
                let chosen = names
                    .iter()
                    .map(|name| installs.one(name))
                    .collect::<Result<Vec<_>>>()?;
                chosen
                    .iter()
                    .try_for_each(|install| Stock::of(&home).uninstall(install))?;
                let names: Vec<&str> = chosen.iter().map(|install| install.name.as_str()).collect();
                app.print(
                    || Document::Removed {
                        removed: names.clone(),
                    },
                    || {
                        names
                            .iter()
                            .map(|name| format!("removed ROCm {name}\n"))
                            .collect()
                    },
                )
            }
            Self::Exec {
                name,
                arch,
                command,
            } => releases::exec(
                &home,
                installs.one(&name)?,
                &installs,
                arch.as_deref(),
                &command,
                &events,
            ),
        }
    }
}
