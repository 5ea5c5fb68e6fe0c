//! How the suite's own kinds of value appear in its JSON Schema.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::values::{
    Archs, Day, Entries, Inside, List, Pattern, Releases, Requirement, Seconds, SecondsOrZero,
    Setting, TargetList, Text, VariableName, Words,
};

macro_rules! spelled {
    ($name:ident $(<$item:ident>)?, |$generator:pat_param| $schema:tt) => {
        impl$(<$item: JsonSchema>)? JsonSchema for $name$(<$item>)? {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

spelled!(Seconds, |_| {"type": ["string", "number"], "examples": ["90s", "2m"]});
spelled!(SecondsOrZero, |_| {"type": ["string", "number"], "examples": ["2h", 0]});
spelled!(Releases, |_| {"type": ["string", "number"], "examples": ["5.7,6.4", "6.0..latest"]});
spelled!(Words, |_| {"type": ["string", "array"], "items": {"type": "string"}});
spelled!(Archs, |_| {"type": ["string", "array"], "items": {"type": "string"}});
spelled!(Requirement, |_| {"type": ["string", "number"], "examples": [">=5.2, <7"]});
spelled!(Pattern, |_| {"type": "string", "format": "regex"});
spelled!(Setting, |_| {"type": "string", "examples": ["block=all"]});
spelled!(Day, |_| {"type": "string", "format": "date"});
spelled!(Text, |_| {"type": ["string", "number"]});
spelled!(VariableName, |_| {"type": "string"});
spelled!(Inside, |_| {"type": "string"});
spelled!(TargetList, |_| {"type": ["boolean", "string", "array", "object"], "items": {"type": "string"}});
spelled!(List<T>, |of| {"anyOf": [of.subschema_for::<T>(), of.subschema_for::<Vec<T>>()]});
spelled!(Entries<T>, |of| {"type": "object", "additionalProperties": of.subschema_for::<T>()});
