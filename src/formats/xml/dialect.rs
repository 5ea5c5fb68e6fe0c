//! What the reader of each dialect of XML has in common: it takes elements and text, and gives records.

use std::borrow::Cow;

use quick_xml::escape::unescape;
use quick_xml::events::BytesStart;
use quick_xml::events::attributes::Attribute;

use crate::formats::record::Record;
use crate::formats::totals::Totals;

pub trait Dialect {
    fn name(&self) -> &'static str;
    fn open(&mut self, tag: &str, attributes: &Attributes);
    /// Takes a piece of the text of the innermost element.
    fn text(&mut self, text: &str);
    fn close(&mut self, tag: &str, records: &mut Vec<Record>);
    fn stated(&self) -> Totals;
}

pub struct Attributes<'a>(Vec<(&'a str, Cow<'a, str>)>);

impl<'a> Attributes<'a> {
    pub fn of(element: &'a BytesStart) -> Self {
        let pair = |Attribute { key, value }: Attribute<'a>| {
            let plain = value
                .contains('&')
                .then(|| unescape(&value).map(Cow::into_owned));
            (
                key.into_inner(),
                plain.and_then(Result::ok).map_or(value, Cow::Owned),
            )
        };
        Self(
            element
                .html_attributes()
                .with_checks(false)
                .flatten()
                .map(pair)
                .collect(),
        )
    }

    /// The empty text, if there is no such attribute.
    pub fn get(&self, name: &str) -> &str {
        self.0
            .iter()
            .find(|(key, _)| *key == name)
            .map_or("", |(_, value)| value)
    }

    /// Zero, if there is no such attribute.
    pub fn number(&self, name: &str) -> usize {
        self.get(name).trim().parse().unwrap_or(0)
    }
}
