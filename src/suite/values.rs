//! The values of a suite file that have more than one spelling, or need checking.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{
    DeserializeSeed, Error, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};
use serde::{Deserialize, Deserializer};

use super::quantities::{bytes, seconds, seconds_or_zero};
use crate::model::values::arch;
use crate::model::{AxisSetting, EVERYWHERE, ReleaseSelector, requirement};

/// A list, or one item standing alone.
#[derive(Clone, Debug, PartialEq)]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Any<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Any<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list, such as [a, b]")
            }

            fn visit_unit<E: Error>(self) -> Result<Vec<T>, E> {
                Ok(Vec::new())
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(text.into_deserializer())?])
            }

            fn visit_u64<E: Error>(self, number: u64) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(number.into_deserializer())?])
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }
        }

        deserializer.deserialize_any(Any(PhantomData)).map(Self)
    }
}

/// A list whose items may be joined by commas too, as they are after a flag.
#[derive(Clone, Debug, Default)]
pub struct Words(pub Vec<String>);

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = List::<String>::deserialize(deserializer)?.0;
        let words = items.iter().flat_map(|item| item.split(','));
        Ok(Self(words.map(|word| word.trim().to_string()).collect()))
    }
}

/// Archs, as `--arch` reads them.
#[derive(Clone, Debug, Default)]
pub struct Archs(pub Vec<String>);

impl<'de> Deserialize<'de> for Archs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let words = Words::deserialize(deserializer)?.0;
        let archs: Result<_, _> = words.iter().map(|word| arch(word)).collect();
        archs.map(Self).map_err(D::Error::custom)
    }
}

/// Releases, as `--rocm` reads them. They are one text, since only as text does `7.10` differ from `7.1`.
#[derive(Clone, Debug)]
pub struct Releases(pub ReleaseSelector);

impl<'de> Deserialize<'de> for Releases {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer).map_err(|_| {
            D::Error::custom(
                "write the releases as after --rocm, with no brackets: `rocm: 5.7,6.4`",
            )
        })?;
        text.parse().map(Self).map_err(D::Error::custom)
    }
}

fn variable_name(name: &str) -> Result<String, String> {
    if name.is_empty() || name.starts_with('-') || name.contains(['=', '\0']) {
        return Err(format!(
            "`{name}` is no name for a variable; write `NAME: value`"
        ));
    }
    Ok(name.into())
}

/// Reads an `env:`. A name with no value is empty, as `NAME=` is in a shell.
pub fn variables<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let written = Option::<BTreeMap<String, Option<String>>>::deserialize(deserializer)?;
    let mut variables = BTreeMap::new();
    for (name, value) in written.unwrap_or_default() {
        let name = variable_name(&name).map_err(D::Error::custom)?;
        variables.insert(name, value.unwrap_or_default());
    }
    Ok(variables)
}

/// Reads a list or a mapping whose key may stand alone, as it does once its last entry is deleted.
pub fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Reads a key that means something even where it has no value. Only a key that is absent is `None`.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// A mapping in the order in which it was written, duplicates included.
#[derive(Clone, Debug)]
pub struct Entries<T>(pub Vec<(String, T)>);

impl<T> Default for Entries<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Pairs<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Pairs<T> {
            type Value = Vec<(String, T)>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("names, each followed by a colon and its settings")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect()
            }
        }

        deserializer.deserialize_map(Pairs(PhantomData)).map(Self)
    }
}

/// A mapping in which `definitions`, and keys that begin with `x-` or `.`, only hold anchors.
pub struct WithAnchors<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for WithAnchors<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Skipping<A>(A);

        impl<'de, A: MapAccess<'de>> MapAccess<'de> for Skipping<A> {
            type Error = A::Error;

            fn next_key_seed<K: DeserializeSeed<'de>>(
                &mut self,
                seed: K,
            ) -> Result<Option<K::Value>, A::Error> {
                while let Some(key) = self.0.next_key::<String>()? {
                    if key != "definitions" && !key.starts_with("x-") && !key.starts_with('.') {
                        return seed.deserialize(StrDeserializer::new(&key)).map(Some);
                    }
                    self.0.next_value::<IgnoredAny>()?;
                }
                Ok(None)
            }

            fn next_value_seed<V: DeserializeSeed<'de>>(
                &mut self,
                seed: V,
            ) -> Result<V::Value, A::Error> {
                self.0.next_value_seed(seed)
            }
        }

        struct Outer<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Outer<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("keys such as `tests:`")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(Skipping(map)))
            }
        }

        deserializer.deserialize_map(Outer(PhantomData)).map(Self)
    }
}

/// Where something holds: `true`, a target, a list of them, or `{targets: [...], reason: ...}`.
#[derive(Clone, Debug, Default)]
pub struct TargetList(pub Vec<String>);

impl<'de> Deserialize<'de> for TargetList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Reasoned {
            targets: TargetList,
        }

        struct Any;

        impl<'de> Visitor<'de> for Any {
            type Value = Vec<String>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("true, or a list of targets such as [gfx1030, \"rocm >=6.4\"]")
            }

            fn visit_unit<E: Error>(self) -> Result<Vec<String>, E> {
                Ok(Vec::new())
            }

            fn visit_bool<E: Error>(self, everywhere: bool) -> Result<Vec<String>, E> {
                Ok(Vec::from_iter(everywhere.then(|| EVERYWHERE.to_string())))
            }

            fn visit_str<E: Error>(self, target: &str) -> Result<Vec<String>, E> {
                Ok(vec![target.to_string()])
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<String>, A::Error> {
                Ok(Reasoned::deserialize(MapAccessDeserializer::new(map))?
                    .targets
                    .0)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<String>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }
        }

        deserializer.deserialize_any(Any).map(Self)
    }
}

/// Declares a value that is read as text and then checked, with the error placed at the text.
macro_rules! checked {
    ($(#[$doc:meta])* $name:ident($inner:ty) = $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $check(&String::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
            }
        }
    };
}

checked!(Seconds(f64) = seconds);
checked!(SecondsOrZero(f64) = seconds_or_zero);
checked!(Setting(AxisSetting) = str::parse::<AxisSetting>);
checked!(Bytes(u64) = bytes);
checked!(Requirement(semver::VersionReq) = requirement);
checked!(
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    VariableName(String) = variable_name
);
checked!(Pattern(String) = valid_pattern);
checked!(Day(jiff::civil::Date) = valid_day);
checked!(
    /// Text that is not blank.
    Text(String) = not_blank
);
checked!(
    /// A path that stays inside the checkout.
    Inside(String) = inside
);

pub fn valid_pattern(text: &str) -> Result<String, String> {
    let why = |error: regex::Error| {
        format!(
            "`{text}` is not a regular expression: {}",
            error
                .to_string()
                .lines()
                .last()
                .unwrap_or("")
                .trim_start_matches("error: ")
        )
    };
    regex::Regex::new(text)
        .map(|_| text.to_string())
        .map_err(why)
}

fn valid_day(text: &str) -> Result<jiff::civil::Date, String> {
    crate::model::text::day(text)
        .ok_or_else(|| format!("`{text}` is not a day, such as 2027-03-01"))
}

fn not_blank(text: &str) -> Result<String, String> {
    if text.trim().is_empty() {
        return Err("this may not be empty".into());
    }
    Ok(text.trim().to_string())
}

fn inside(text: &str) -> Result<String, String> {
    let parts: Vec<&str> = text
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    if text.starts_with('/') || parts.is_empty() || parts.contains(&"..") {
        return Err(format!("`{text}` must be a path below the suite's folder"));
    }
    Ok(parts.join("/"))
}
