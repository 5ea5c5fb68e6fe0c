use clap::Subcommand;
use serde_json::json;

use crate::cli::{App, flags};
use crate::engine::{Event, Home, Project};
use crate::model::{Error, Result, Version};
use crate::report::text::table;
use crate::rocm::debian::{Archive, Offer};
use crate::rocm::{Install, Installs};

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
    let fingerprint = |install: &Install| {
        let active = install.missing().is_none().then(|| install.activate(&installs.all))?;
        Some(
            active.inspect_err(|error| app.console.show(Event::Warning(error.to_string()))).ok()?.fingerprint,
        )
    };
    let rows: Vec<(&Install, Option<String>)> =
        installs.all.iter().map(|install| (install, fingerprint(install))).collect();
    let usual = installs.usual().map(|install| &install.name);
    let entry = |(install, fingerprint): &(&Install, Option<String>)| {
        let (name, is_usual) = (&install.name, usual == Some(&install.name));
        json!({"name": name, "version": install.version, "fingerprint": fingerprint, "source": install.source(), "location": install.location(), "default": is_usual})
    };
    let row = |(install, fingerprint): &(&Install, Option<String>)| {
        let name = format!("{}{}", install.name, if usual == Some(&install.name) { " *" } else { "" });
        [
            name,
            install.version.to_string(),
            fingerprint.clone().unwrap_or("-".into()),
            install.source().into(),
            install.location(),
        ]
    };
    let header = ["name", "version", "fingerprint", "source", "location"].map(String::from);
    let text = || {
        match rows.len() {
        0 => "no ROCm installs found; `gpubisect rocm install 5.7` fetches one, and GPUBISECT_ROCM_PATH points to yours\n".into(),
        _ => table(0, [header].into_iter().chain(rows.iter().map(row))),
    }
    };
    app.print(|| json!({"installs": rows.iter().map(entry).collect::<Vec<_>>()}), text)
}

fn offer(archive: &Archive, wanted: &Version) -> Result<Offer> {
    let mut offered = Vec::new();
    for offer in archive.offers() {
        let offer = offer?;
        if offer.version.matches(wanted) {
            return Ok(offer);
        }
        offered.push(format!("{} ({})", offer.version, offer.suite));
    }
    Err(Error::input(format!("Debian has no ROCm {wanted}"))
        .detail(format!("it has {}", offered.join(", ")))
        .hint("declare other releases under `installs:`, with a `fetch` command"))
}

fn install(
    app: &App,
    home: &Home,
    installs: &Installs,
    versions: &[Version],
    open: impl Fn() -> Result<Archive>,
) -> Result<()> {
    let (mut archive, mut done, events) = (None, Vec::new(), app.events());
    let unpacked = crate::rocm::in_folder(&home.rocm);
    for wanted in versions {
        let declared =
            installs.matching(wanted.as_str()).into_iter().rfind(|install| install.fetch.is_some());
        if let Some(install) = declared.or(unpacked.iter().rfind(|install| install.version.matches(wanted))) {
            home.fetch(install, &events)?;
            done.push((install.version.clone(), install.location()));
            continue;
        }
        let archive = match &mut archive {
            Some(archive) => archive,
            None => archive.insert(open()?),
        };
        let offer = offer(archive, wanted)?;
        events(Event::Note(format!(
            "unpacking ROCm {} from Debian {}, which takes about a minute",
            offer.version, offer.suite
        )));
        done.push((offer.version.clone(), archive.unpack(&offer, &home.rocm)?.display().to_string()));
    }
    let each = || {
        done.iter()
            .map(|(version, location)| json!({"version": version, "location": location}))
            .collect::<Vec<_>>()
    };
    app.print(
        || json!({"installs": each()}),
        || done.iter().map(|(version, location)| format!("ROCm {version} is in {location}\n")).collect(),
    )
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
                crate::os::guard::catch_signals();
                install(app, &home, &installs, &versions, || Archive::open(mirror.clone(), &with))
            }
            Self::Remove { names } => {
                let chosen = names.iter().map(|name| installs.one(name)).collect::<Result<Vec<_>>>()?;
                chosen.iter().try_for_each(|install| home.uninstall(install))?;
                let names: Vec<&String> = chosen.iter().map(|install| &install.name).collect();
                app.print(
                    || json!({"removed": names}),
                    || names.iter().map(|name| format!("removed ROCm {name}\n")).collect(),
                )
            }
            Self::Exec { name, arch, command } => {
                let arch = arch
                    .or_else(|| crate::rocm::machine().archs.into_iter().next())
                    .unwrap_or(crate::model::USUAL_ARCH.into());
                home.exec(installs.one(&name)?, &installs, &arch, &command, &events)
            }
        }
    }
}
