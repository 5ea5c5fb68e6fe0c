//! An axis whose values the suite lists. Each value may also choose modules, or an image.

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::kind::{AxisKind, Effect, Image, Values};
use crate::model::text::some_of;
use crate::model::{ALL_VALUES, AxisCommit, Error, IMAGE_PREFIX, Result};
use crate::os::files::{expand_home, resolved};
use crate::suite::{AxisKeys, ContainerEngine, DeclaredAxis};

/// The part of a module's or an image's name that each value replaces.
const PLACEHOLDER: &str = "{value}";

pub struct Listed {
    name: String,
    /// There is at least one.
    values: Vec<String>,
    keys: AxisKeys,
    /// The suite's folder, from which the path of an image file counts.
    folder: Utf8PathBuf,
}

impl Listed {
    pub fn new(declared: &DeclaredAxis, values: &[String], folder: &Utf8Path) -> Result<Self> {
        check_values(declared, values)?;
        check_modules_and_image(declared)?;
        Ok(Self {
            name: declared.name.clone(),
            values: values.to_vec(),
            keys: declared.keys.clone(),
            folder: folder.to_path_buf(),
        })
    }

    fn image(&self, name: String) -> Result<Image> {
        let path = self.folder.join(expand_home(Utf8Path::new(&name)));
        let is_file = path.exists() || name.ends_with(".sif");
        let usual_engine = ContainerEngine::usual_for(&name, is_file);
        Ok(Image {
            engine: self.keys.engine.unwrap_or(usual_engine),
            name: if is_file {
                resolved(&path)?.into_string()
            } else {
                name
            },
        })
    }
}

impl AxisKind for Listed {
    fn usual(&self) -> Result<String> {
        Ok(self.values.last().cloned().unwrap_or_default())
    }

    fn resolve(&self, word: &str) -> Result<String> {
        if self.values.iter().any(|value| value == word) {
            return Ok(word.to_string());
        }
        let message = format!("the axis {} has no value `{word}`", self.name);
        Err(Error::input(message)
            .detail(format!("its values: {}", some_of(&self.values, 30)))
            .suggest(word, self.values.iter().map(String::as_str)))
    }

    fn values(&self) -> Values<'_> {
        Values::Ordered(&self.values)
    }

    fn effect(&self, value: &str) -> Result<Effect> {
        let fill = |template: &String| template.replace(PLACEHOLDER, value);
        let image = self.keys.image.as_ref().map(fill);
        Ok(Effect {
            modules: self.keys.modules.0.iter().map(fill).collect(),
            image: image.map(|name| self.image(name)).transpose()?,
            ..Effect::default()
        })
    }

    fn word_in_end(&self, end: &str) -> Option<String> {
        let (start, rest) = self.keys.image.as_ref()?.split_once(PLACEHOLDER)?;
        let image = end.strip_prefix(IMAGE_PREFIX)?;
        Some(image.strip_prefix(start)?.strip_suffix(rest)?.to_string())
    }

    fn has_image(&self) -> bool {
        self.keys.image.is_some()
    }
}

fn check_values(declared: &DeclaredAxis, values: &[String]) -> Result<()> {
    if values.is_empty() {
        return Err(declared
            .fault("has no values")
            .hint("list them in order, as in `values: [64, 128]`"));
    }
    if let Some(value) = values.iter().duplicates().next() {
        return Err(declared
            .fault(format!("has the value `{value}` twice"))
            .hint("remove one of the two"));
    }
    for value in values {
        if value.trim().is_empty() {
            return Err(declared
                .fault("has an empty value")
                .hint("use a word such as `none`, and test for it in the command"));
        }
        if value.contains(char::is_control) {
            return Err(declared
                .fault(format!("has a control character in the value {value:?}"))
                .hint("keep each value to one line"));
        }
        if value == ALL_VALUES {
            return Err(declared
                .fault("has the value `all`, which --set takes to mean every value")
                .hint("call it something else"));
        }
        if AxisCommit::parse(value).is_some() {
            return Err(declared
                .fault(format!("has the full commit id {value} as a value"))
                .hint("shorten it, or declare the axis with `repository:`"));
        }
    }
    Ok(())
}

fn check_modules_and_image(declared: &DeclaredAxis) -> Result<()> {
    let keys = &declared.keys;
    let has_modules = !keys.modules.0.is_empty();
    if has_modules && keys.image.is_some() {
        return Err(declared
            .fault("has both `modules` and `image`")
            .hint("keep one: this machine's modules do not reach into an image"));
    }
    if keys.engine.is_some() && keys.image.is_none() {
        return Err(declared
            .fault("has an `engine` and no `image`")
            .hint("add `image:`, or remove `engine:`"));
    }
    let templates = keys.modules.0.iter().chain(&keys.image).collect_vec();
    let is_varied = templates.iter().any(|name| name.contains(PLACEHOLDER));
    if !templates.is_empty() && !is_varied {
        return Err(declared
            .fault(format!("would use {} at every value", templates[0]))
            .hint("write {value} where the value belongs, as in \"cce/{value}\""));
    }
    Ok(())
}
