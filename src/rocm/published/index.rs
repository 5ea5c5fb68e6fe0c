//! What the index of a repository says, whichever its format.

use std::collections::BTreeMap;
use std::io::Read;

use camino::Utf8Path;

use super::http::{Http, MOST_INDEX_BYTES, shown};
use super::unpack::decompressed;
use crate::model::{Error, OrUnfit, Result};
use crate::os::sha256::sha256;

pub struct Package {
    /// Its path from the top of the repository.
    pub file: String,
    pub sha256: String,
    pub bytes: u64,
    /// Each dependency is a list of packages, of which one will do.
    pub depends: Vec<Vec<String>>,
}

/// The packages by their names, which end in `-dev` where RPM's end in `-devel`.
pub type Index = BTreeMap<String, Package>;

/// The text of an index, if it has the hash that the repository signed.
pub fn read_index(address: &str, signed_hash: Option<&str>, http: &Http) -> Result<String> {
    let bytes = http.get(address)?;
    let name = shown(address);
    if sha256(&bytes[..]).ok().as_deref() != signed_hash {
        return Err(Error::unfit(format!(
            "{name} is not the index that the repository signed"
        )));
    }
    let mut text = Vec::new();
    decompressed(&bytes[..])
        .and_then(|plain| plain.take(MOST_INDEX_BYTES).read_to_end(&mut text))
        .or_unfit("read", Utf8Path::new(&name))?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}
