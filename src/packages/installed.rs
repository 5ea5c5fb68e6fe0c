//! The packages that are installed in a folder, as their own `.dist-info` describes them.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::requirement::{Requirement, normalised};
use crate::model::text::pattern;
use crate::model::{Error, Result};
use crate::os::files::{children, entries, name, read_if_there, read_json, tidy};

/// One installed package.
pub struct Distribution {
    pub version: String,
    pub requirements: Vec<Requirement>,
    /// The addresses that it gives for its project.
    pub links: Vec<String>,
    /// Its `.dist-info` folder.
    pub info: Utf8PathBuf,
}

/// The packages of one folder, by their normalised names.
pub type Distributions = BTreeMap<String, Distribution>;

/// An environment's `site-packages`.
pub fn site_packages(environment: &Utf8Path) -> Result<Utf8PathBuf> {
    let libraries = children(&environment.join("lib")).into_iter();
    let mut sites = libraries.map(|folder| folder.join("site-packages"));
    sites.rfind(|site| site.is_dir()).ok_or_else(|| {
        Error::input(format!("{environment} is not a Python environment")).hint(
            "name a folder that has lib/python*/site-packages, or a file that `pip freeze` wrote",
        )
    })
}

pub fn distributions_in(environment: &Utf8Path) -> Result<Distributions> {
    read_distributions(&site_packages(environment)?)
}

/// The packages whose `.dist-info` folders, or older `.egg-info` ones, lie in a folder.
pub fn read_distributions(site: &Utf8Path) -> Result<Distributions> {
    let mut distributions = Distributions::new();
    for info in entries(site)? {
        let file = match info.extension() {
            Some("dist-info") => info.join("METADATA"),
            Some("egg-info") if info.is_dir() => info.join("PKG-INFO"),
            _ => continue,
        };
        let Some(bytes) = read_if_there(&file)? else {
            continue;
        };
        let text = String::from_utf8_lossy(&bytes);
        let field = |wanted: &'static str| {
            let headers = text.lines().take_while(|line| !line.is_empty());
            let fields = headers.filter_map(|line| line.split_once(':'));
            fields
                .filter(move |(key, _)| key.eq_ignore_ascii_case(wanted))
                .map(|(_, value)| value.trim())
        };
        let (Some(package), Some(version)) = (field("Name").next(), field("Version").next()) else {
            return Err(Error::unreadable(&file, "it has no name or no version"));
        };
        // A `Project-URL` has a label and a comma before its address.
        let links = field("Project-URL").chain(field("Home-page"));
        let links = links.filter_map(|link| link.rsplit([',', ' ']).next());
        let requirements = field("Requires-Dist").filter_map(Requirement::parse);
        let distribution = Distribution {
            version: version.to_string(),
            requirements: requirements.collect(),
            links: links.map(String::from).collect(),
            info,
        };
        distributions.insert(normalised(package), distribution);
    }
    Ok(distributions)
}

impl Distribution {
    /// The paths of the files that it installed. Some are replaced in a mix, so a path that leads out of the
    /// environment is left out.
    pub fn files(&self) -> Vec<Utf8PathBuf> {
        let site = self.info.parent().unwrap_or(&self.info);
        // An environment has its packages in `lib/python3.X/site-packages`.
        let environment = tidy(site.ancestors().nth(3).unwrap_or(site));
        let record = std::fs::read(self.info.join("RECORD")).unwrap_or_default();
        let mut builder = csv::ReaderBuilder::new();
        let reader = builder.has_headers(false).from_reader(&record[..]);
        let rows = reader.into_records().flatten();
        rows.filter_map(|row| Some(site.join(row.get(0)?)))
            .filter(|file| tidy(file).starts_with(&environment))
            .collect()
    }

    /// Where it was installed from, if that was no index. PEP 610 gives the form.
    pub fn direct_url(&self) -> Option<serde_json::Value> {
        read_json(&self.info.join("direct_url.json"))
    }

    /// The text that its `version.py` or `_version.py` gives to one of some variables.
    pub fn stated(&self, variables: &[&str]) -> Option<String> {
        let mut files = self.files();
        // A deeper file may be that of another project, which this one has copied.
        let depth = self.info.components().count() + 1;
        files.retain(|file| {
            ["version.py", "_version.py"].contains(&name(file))
                && file.components().count() == depth
        });
        let assignment = pattern(&format!(
            r#"(?m)^(?:{})(?:: *[\w\[\] |]+?)? *=(?: *\w+ *=)? *['"]([^'"]+)['"]"#,
            variables.join("|")
        ));
        files.iter().find_map(|file| {
            let text = std::fs::read_to_string(file).ok()?;
            Some(assignment.captures(&text)?[1].to_string())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;
    use crate::os::files::write;

    #[test]
    fn mutated_wheels_name_no_file_outside_their_environment() {
        let environment = camino_tempfile::tempdir().unwrap();
        let site = environment.path().join("lib/python3.12/site-packages");
        let metadata = "Name: Kern\r\nVersion: 1+git1234567\r\nRequires-Dist: a (==1); extra == 'x'\r\n\
                        Project-URL: Source, https://example.org/kern\r\n\r\nName: no";
        let record = "kern/version.py,,\n../../../bin/kern,,\n../../../../librocblas.so,,\n/lib/librocblas.so,,\n";
        let read = |metadata: &str, record: &str| {
            write(&site.join("kern.dist-info/METADATA"), metadata).unwrap();
            write(&site.join("kern.dist-info/RECORD"), record).unwrap();
            distributions_in(environment.path()).unwrap_or_default()
        };
        assert_eq!(read(metadata, record)["kern"].files().len(), 2);
        for (metadata, record) in fuzz::mutated(metadata).zip(fuzz::mutated(record)) {
            for file in read(&metadata, &record)
                .values()
                .flat_map(Distribution::files)
            {
                assert!(tidy(&file).starts_with(&environment), "{file}");
            }
        }
    }
}
