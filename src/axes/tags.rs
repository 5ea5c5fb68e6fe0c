//! The tags of an image, as its registry lists them. skopeo asks, with the logins of Podman and Docker.

use std::process::Command;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::model::text::{pattern, some_of};
use crate::model::{Error, Result, TagOrder, ValueOrder};
use crate::os::files::find_program;
use crate::os::helper;
use crate::suite::DeclaredAxis;

pub const GETTING_SKOPEO: &str = "install skopeo, to list the tags of an image";

/// Each tag's date costs a request, and registries limit those.
const MOST_DATED: usize = 100;

#[derive(Deserialize)]
struct Listing {
    #[serde(rename = "Tags")]
    tags: Vec<String>,
}

#[derive(Deserialize)]
struct ImageConfig {
    created: Timestamp,
}

fn ask_registry<T: serde::de::DeserializeOwned>(words: &[&str], image: &str) -> Result<T> {
    let missing = || Error::unfit("skopeo is not installed").hint(GETTING_SKOPEO);
    let mut command = Command::new(find_program("skopeo").ok_or_else(missing)?);
    let address = format!("docker://{}", image.trim_start_matches("docker://"));
    let what = format!("asking the registry about {image}");
    let printed = helper::printed(&what, helper::run(command.args(words).arg(address)));
    let printed = printed.map_err(|error| {
        error.hint("check its name and the network; `skopeo login` gives a registry its password")
    })?;
    serde_json::from_slice(&printed).map_err(|error| Error::unfit(format!("{what}: {error}")))
}

/// Every tag of a repository, in the order of the numbers in them.
fn tags_of(repository: &str) -> Result<Vec<String>> {
    let mut listing: Listing = ask_registry(&["list-tags"], repository)?;
    listing.tags.sort_by_cached_key(|tag| ValueOrder::of(tag));
    Ok(listing.tags)
}

/// An image's repository and its tag. A colon before the last slash is that of a registry's port.
pub fn split_tag(image: &str) -> Option<(&str, &str)> {
    let (repository, tag) = image.rsplit_once(':')?;
    (!tag.contains('/') && !repository.contains('@')).then_some((repository, tag))
}

/// The values of an axis that has `tags`: what stands for `{value}` in each tag that fits.
pub fn declared_tags(declared: &DeclaredAxis, glob: &str) -> Result<Vec<String>> {
    let template = declared.keys.image.as_deref().and_then(split_tag);
    let parts =
        template.and_then(|(repository, tag)| Some((repository, tag.split_once("{value}")?)));
    let Some((repository, (start, end))) = parts else {
        return Err(declared
            .fault("has `tags`, and no `image` with {value} in its tag")
            .hint("write `image: \"rocm/pytorch:{value}\"`"));
    };
    let glob = WildMatch::new(glob);
    let tags = tags_of(repository)?;
    let values = tags
        .iter()
        .filter_map(|tag| tag.strip_prefix(start)?.strip_suffix(end));
    let values = values.filter(|value| glob.matches(value));
    let mut values = values.map(String::from).collect_vec();
    values.sort_by_cached_key(|value| ValueOrder::of(value));
    if values.is_empty() {
        return Err(declared
            .fault(format!("matches no tag of {repository}"))
            .detail(format!("its tags: {}", some_of(tags.iter().rev(), 30))));
    }
    if declared.keys.order != Some(TagOrder::Date) {
        return Ok(values);
    }
    if values.len() > MOST_DATED {
        return Err(declared
            .fault(format!(
                "has over {MOST_DATED} tags to put in the order of their dates"
            ))
            .hint("narrow `tags`; dates that are in the tags need no `order`"));
    }
    let mut dated = Vec::new();
    for value in values {
        let image = format!("{repository}:{start}{value}{end}");
        let config: ImageConfig = ask_registry(&["inspect", "--config"], &image)?;
        dated.push((config.created, value));
    }
    dated.sort_by_key(|(created, _)| *created);
    Ok(dated.into_iter().map(|(_, value)| value).collect())
}

/// The tags that differ from two ends only in their numbers, with those ends.
pub fn tags_like(repository: &str, ends: [&str; 2]) -> Result<Vec<String>> {
    let numbers = pattern(r"\d+(?:\.\d+)*");
    let shape = |tag: &str| numbers.replace_all(tag, "0").into_owned();
    let shapes = ends.map(shape);
    // A tag such as `latest` has no place in the order, so nothing is known to lie between it and another.
    if shapes[0] != shapes[1] {
        return Ok(ends.map(String::from).to_vec());
    }
    let mut tags = tags_of(repository)?;
    if let Some(unknown) = ends.iter().find(|end| !tags.iter().any(|tag| tag == *end)) {
        return Err(Error::input(format!("{repository} has no tag `{unknown}`"))
            .suggest(unknown, tags.iter().map(String::as_str)));
    }
    tags.retain(|tag| shape(tag) == shapes[0]);
    Ok(tags)
}
