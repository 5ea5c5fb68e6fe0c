//! AMD's repositories of packages, one for each release and system. This lists the releases, and opens the
//! repository whose binaries run on this machine.

use camino::Utf8Path;

use super::host::Libraries;
use super::http::Http;
use super::index::Index;
use super::offer::{Offer, Origin, Source};
use super::signature::Key;
use super::{apt, rpm, unpack};
use crate::model::text::pattern;
use crate::model::{Error, ErrorKind, Result};

#[derive(Clone, Copy)]
enum Format {
    /// The system's name is that of a suite in the release's apt repository.
    Apt,
    /// The system's name is that of a folder beside `apt`, which has a repository for each release.
    Rpm,
}

/// A system for which AMD builds.
struct System {
    name: &'static str,
    format: Format,
    needs: Libraries,
}

const FOCAL: Libraries = Libraries {
    glibc: 31,
    glibcxx: 28,
};
const RHEL_8: Libraries = Libraries {
    glibc: 28,
    glibcxx: 25,
};

/// They are tried in this order, and no release has them all. Up to 5.2, focal's suite is called `ubuntu`.
/// RHEL 8's binaries also run on RHEL 9 and on SLES 15.
const SYSTEMS: [System; 6] = [
    System {
        name: "jammy",
        format: Format::Apt,
        needs: Libraries {
            glibc: 34,
            glibcxx: 30,
        },
    },
    System {
        name: "ubuntu",
        format: Format::Apt,
        needs: FOCAL,
    },
    System {
        name: "focal",
        format: Format::Apt,
        needs: FOCAL,
    },
    System {
        name: "noble",
        format: Format::Apt,
        needs: Libraries {
            glibc: 38,
            glibcxx: 32,
        },
    },
    System {
        name: "rhel8",
        format: Format::Rpm,
        needs: RHEL_8,
    },
    System {
        name: "el8",
        format: Format::Rpm,
        needs: RHEL_8,
    },
];

/// The folder that holds an apt repository for each release. The key and the RPM repositories lie beside it.
pub struct Repositories {
    pub url: String,
    pub fingerprint: String,
}

fn above(url: &str) -> &str {
    url.rsplit_once('/').map_or(url, |(above, _)| above)
}

/// A file from the first of some addresses that has it, with that address's position. If none has it, the error
/// is that of the first.
fn first_of(addresses: &[String], http: &Http) -> Result<(usize, Vec<u8>)> {
    let mut first_error = None;
    for (position, address) in addresses.iter().enumerate() {
        match http.get(address) {
            Ok(file) => return Ok((position, file)),
            // A server that is out of reach is not asked for more, and gives no reason to take another build.
            Err(error) if error.kind == ErrorKind::Interrupted || Http::is_out_of_reach(&error) => {
                return Err(error);
            }
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or_else(|| {
        Error::unfit(
            "AMD's packages need glibc 2.28 or later, with the C++ library of GCC 8 or later",
        )
        .hint("declare an `image:` under `installs:`")
    }))
}

impl Source for Repositories {
    fn address(&self) -> String {
        format!("{} {}", self.url, self.fingerprint)
    }

    fn offers(&self, http: &Http) -> Result<Vec<Offer>> {
        let top = above(&self.url);
        // A site's mirror may have only the RPM repositories.
        let pages = [
            format!("{}/", self.url),
            format!("{top}/rhel8/"),
            format!("{top}/el8/"),
        ];
        let (_, page) = first_of(&pages, http)?;
        Ok(self.offers_on(&String::from_utf8_lossy(&page)))
    }
}

impl Repositories {
    /// An offer for each link on a page that leads to the folder of a release from 5.0 on.
    fn offers_on(&self, page: &str) -> Vec<Offer> {
        let top = above(&self.url);
        let offer = |folder: &str| {
            // The folder of release x.y.0 is x.y.
            let version = if folder.matches('.').count() == 1 {
                format!("{folder}.0")
            } else {
                folder.into()
            };
            let origin = Origin::Apt {
                url: format!("{}/{folder}", self.url),
                key_url: format!("{top}/rocm.gpg.key"),
                fingerprint: self.fingerprint.clone(),
            };
            Some(Offer {
                version: version.parse().ok()?,
                origin,
            })
        };
        let folders = pattern(r#"href="(?:[^"]*/)?((?:[5-9]|\d\d)\.\d+(?:\.\d+)?)/?""#);
        folders
            .captures_iter(page)
            .filter_map(|found| offer(&found[1]))
            .collect()
    }
}

/// One release's packages for one system.
pub struct Repository {
    /// The address from which the packages' paths start.
    pub url: String,
    pub index: Index,
    format: Format,
}

impl Repository {
    /// Opens the first of a release's repositories whose binaries run on this machine.
    pub fn open(offer: &Offer, http: &Http) -> Result<Self> {
        let Origin::Apt {
            url: apt_url,
            key_url,
            fingerprint,
        } = &offer.origin
        else {
            return Err(Error::input("it is none of AMD's packaged releases"));
        };
        let key = Key {
            url: key_url,
            fingerprint,
        };
        let folder = apt_url.rsplit('/').next().unwrap_or(apt_url);
        let url_for = |system: &System| match system.format {
            Format::Apt => apt_url.clone(),
            Format::Rpm => format!("{}/{}/{folder}/main", above(above(apt_url)), system.name),
        };
        let signed_file = |system: &&System| match system.format {
            Format::Apt => format!("{apt_url}/dists/{}/InRelease", system.name),
            Format::Rpm => format!("{}/{}", url_for(system), rpm::REPOMD),
        };
        let here = Libraries::of_this_machine();
        let mut systems: Vec<&System> = SYSTEMS.iter().collect();
        systems.retain(|system| here.satisfy(system.needs));
        let addresses: Vec<String> = systems.iter().map(signed_file).collect();
        let (position, signed) = first_of(&addresses, http)?;
        let system = systems[position];
        let url = url_for(system);
        let index = match system.format {
            Format::Apt => apt::index(above(&addresses[position]), &signed, &key, http)?,
            Format::Rpm => rpm::index(&url, &signed, &key, http)?,
        };
        Ok(Self {
            url,
            index,
            format: system.format,
        })
    }

    pub fn unpack(&self, package: &Utf8Path, root: &Utf8Path) -> Result<()> {
        match self.format {
            Format::Apt => unpack::deb(package, root),
            Format::Rpm => unpack::rpm(package, root),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    #[test]
    fn mutated_pages_offer_only_folders_of_their_own() {
        let repositories = Repositories {
            url: "top/apt".into(),
            fingerprint: String::new(),
        };
        let page = r#"<a href="../">..</a><a href="4.5/">4.5</a><a href="/rocm/apt/6.2/"></a><a href="10.0.1/">"#;
        assert_eq!(repositories.offers_on(page).len(), 2);
        let folder = pattern(r"^top/apt/\d+(\.\d+)+$");
        for offer in fuzz::mutated(page).flat_map(|page| repositories.offers_on(&page)) {
            assert!(matches!(offer.origin, Origin::Apt { url, .. } if folder.is_match(&url)));
        }
    }
}
