//! TheRock's tarballs. A folder's page has no links: its script lists the files, as JSON.

use serde::Deserialize;

use super::http::{Http, shown};
use super::offer::{Offer, Origin, Source};
use crate::model::text::pattern;
use crate::model::{Error, Result};

const BEFORE_LIST: &str = "const files = ";

pub struct Folder(pub String);

impl Source for Folder {
    fn address(&self) -> String {
        self.0.clone()
    }

    fn offers(&self, http: &Http) -> Result<Vec<Offer>> {
        let page = http.get(&format!("{}/", self.0))?;
        let not_an_index = || {
            Error::unfit(format!(
                "{} is not one of TheRock's index pages",
                shown(&self.0)
            ))
        };
        self.offers_on(&String::from_utf8_lossy(&page))
            .ok_or_else(not_an_index)
    }
}

impl Folder {
    pub(super) fn offers_on(&self, page: &str) -> Option<Vec<Offer>> {
        #[derive(Deserialize)]
        struct File {
            name: String,
        }
        let (_, list) = page.split_once(BEFORE_LIST)?;
        let files: Vec<File> = serde_json::Deserializer::from_str(list)
            .into_iter()
            .next()?
            .ok()?;
        let named = pattern(
            r"^therock-dist-linux-((?:gfx\w+|multiarch)(?:-(?:dcgpu|dgpu|igpu|all))?)-(\d[\w.+]*)\.tar\.gz$",
        );
        let offer = |file: &File| {
            let (_, [family, version]) = named.captures(&file.name)?.extract();
            let url = format!("{}/{}", self.0, file.name.replace('+', "%2B"));
            Some(Offer {
                version: version.parse().ok()?,
                origin: Origin::Tarball {
                    url,
                    family: family.into(),
                },
            })
        };
        Some(files.iter().filter_map(offer).collect())
    }
}
