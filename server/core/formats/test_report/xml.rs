//! Reads XML into a tree that keeps only the start of each text.

use super::case::MESSAGE_BYTES;
use super::not_a_report;
use crate::formats::FormatError;
use crate::model::text::clip;
use encoding_rs::{Encoding, UTF_8};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use std::borrow::Cow;

const MAX_DEPTH: usize = 100;
const TEXT_BYTES: usize = 4 * MESSAGE_BYTES;

/// Names are in lower case, and without their namespace.
#[derive(Default)]
pub struct Element {
    pub name: String,
    attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    fn start(start: &BytesStart) -> Self {
        let mut attributes = start.attributes();
        // The check for duplicates takes quadratic time.
        attributes.with_checks(false);
        let attributes = attributes.map_while(Result::ok).map(|found| {
            let value = found.normalized_value(XmlVersion::Implicit1_0);
            let value = value.unwrap_or(found.value.clone()).trim().to_owned();
            (found.key.local_name().as_ref().to_ascii_lowercase(), value)
        });
        Self {
            name: start.local_name().as_ref().to_ascii_lowercase(),
            attributes: attributes.collect(),
            ..Self::default()
        }
    }

    /// The attribute's value, which is empty if it is missing.
    pub fn get(&self, attribute: &str) -> &str {
        let found = self.attributes.iter().find(|(name, _)| name == attribute);
        found.map_or("", |(_, value)| value)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> + Clone {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// Follows the first child of each name.
    pub fn at(&self, path: &[&str]) -> Option<&Element> {
        path.iter().try_fold(self, |element, name| {
            element.children.iter().find(|child| child.name == *name)
        })
    }

    pub fn text_at(&self, path: &[&str]) -> &str {
        self.at(path).map_or("", |element| element.text.trim())
    }

    /// The elements of this name at any depth, in the order of the file.
    pub fn find_all(&self, name: &str) -> Vec<&Element> {
        let mut found = Vec::new();
        let mut waiting = vec![self];
        while let Some(element) = waiting.pop() {
            found.extend((element.name == name).then_some(element));
            waiting.extend(element.children.iter().rev());
        }
        found
    }
}

/// Decodes by the byte-order mark or the XML declaration. Tests print arbitrary bytes, so invalid
/// ones are replaced and not refused.
fn decode(file: &[u8]) -> Cow<'_, str> {
    let declared = match Reader::from_reader(file.trim_ascii_start()).read_event() {
        Ok(Event::Decl(declaration)) => declaration.encoder(),
        _ => None,
    };
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    let encoding = declared.map_or(UTF_8, Encoding::output_encoding);
    encoding.decode(file).0
}

/// Returns the root elements. There are several if files were joined.
pub fn parse(file: &[u8]) -> Result<Vec<Element>, FormatError> {
    let xml = decode(file);
    let mut reader = Reader::from_str(&xml);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let mut roots = Vec::new();
    let mut open: Vec<Element> = Vec::new();
    loop {
        let event = reader.read_event().map_err(|error| {
            let (at, reason) = (reader.error_position(), clip(&error.to_string(), 200));
            FormatError(format!("not well-formed XML at byte {at}: {reason}"))
        })?;
        let text = match event {
            Event::Start(_) if open.len() == MAX_DEPTH => {
                return Err(FormatError(format!(
                    "elements are nested more than {MAX_DEPTH} deep"
                )));
            }
            Event::Start(start) => {
                open.push(Element::start(&start));
                continue;
            }
            Event::End(_) => {
                let ended = open.pop();
                let siblings = open
                    .last_mut()
                    .map_or(&mut roots, |parent| &mut parent.children);
                siblings.extend(ended);
                continue;
            }
            Event::Text(text) => text.xml10_content().into_owned(),
            Event::CData(text) => text.xml10_content().into_owned(),
            Event::GeneralRef(entity) => {
                let reference = format!("&{};", entity.xml10_content());
                quick_xml::escape::unescape(&reference)
                    .unwrap_or_default()
                    .into_owned()
            }
            Event::Eof => break,
            _ => continue,
        };
        if let Some(element) = open.last_mut().filter(|one| one.text.len() < TEXT_BYTES) {
            let text = if element.text.is_empty() {
                text.trim_start()
            } else {
                &text
            };
            element
                .text
                .push_str(&text[..text.floor_char_boundary(2 * TEXT_BYTES)]);
        }
    }
    match open.last() {
        Some(element) => Err(FormatError(format!(
            "not well-formed XML: it is cut off inside <{}>",
            clip(&element.name, 60)
        ))),
        None if roots.is_empty() => Err(not_a_report("it is neither XML nor JSON")),
        None => Ok(roots),
    }
}
