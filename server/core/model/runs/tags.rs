use super::lenient;
use crate::model::{limits, text};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

pub const PROJECT: &str = "project";
/// Stands for the value of a tag that a job lacks.
pub const NO_VALUE: &str = "(none)";
pub const RUNNER: &str = "runner";

/// A job's place in the matrix. Cheap to clone, since many jobs and attempts share one.
#[derive(Clone, Default, PartialEq, Eq, Hash, utoipa::ToSchema)]
#[schema(value_type = Object, example = json!({"project": "cub", "compiler": "GCC13"}))]
pub struct Tags(Arc<Packed>);

/// Names and values in one string, in order of name. A map of strings would be most of a run's
/// memory.
#[derive(Default, PartialEq, Eq, Hash)]
struct Packed {
    text: String,
    bounds: Vec<Bounds>,
}

/// Where in the text one tag stands.
#[derive(PartialEq, Eq, Hash)]
struct Bounds {
    name: u32,
    value: u32,
    end: u32,
}

impl Tags {
    pub fn get(&self, name: &str) -> Option<&str> {
        // Comparing bytes spares the check that each name begins at a character.
        let text = self.0.text.as_bytes();
        let is_it = |tag: &&Bounds| &text[tag.name as usize..tag.value as usize] == name.as_bytes();
        let tag = self.0.bounds.iter().find(is_it)?;
        Some(&self.0.text[tag.value as usize..tag.end as usize])
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let part = |from: u32, to: u32| &self.0.text[from as usize..to as usize];
        self.0
            .bounds
            .iter()
            .map(move |&Bounds { name, value, end }| (part(name, value), part(value, end)))
    }

    pub fn count(&self) -> usize {
        self.0.bounds.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.bounds.is_empty()
    }

    /// Whether any tag other than the runner is set.
    pub fn describe_the_job(&self) -> bool {
        self.iter().any(|(name, _)| name != RUNNER)
    }

    pub fn set(&mut self, name: &str, value: &str) {
        *self = self.iter().chain([(name, value)]).collect();
    }

    pub fn overlay(&mut self, newer: &Tags) {
        *self = Self::layered(self, newer);
    }

    /// Adds the tags of `older` that are missing here.
    pub fn underlay(&mut self, older: &Tags) {
        *self = Self::layered(older, self);
    }

    fn layered(below: &Tags, above: &Tags) -> Tags {
        match (below.is_empty(), above.is_empty()) {
            (true, _) => above.clone(),
            (_, true) => below.clone(),
            _ => below.iter().chain(above.iter()).collect(),
        }
    }

    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Tags {
        if self.iter().all(|(name, _)| keep(name)) {
            return self.clone();
        }
        self.iter().filter(|(name, _)| keep(name)).collect()
    }

    /// The tags as text, such as "os=linux std=20".
    pub fn spelled(&self) -> String {
        let pairs = self.iter().map(|(name, value)| format!("{name}={value}"));
        pairs.collect::<Vec<_>>().join(" ")
    }

    pub fn fingerprint(&self) -> i64 {
        text::fingerprint(self.iter().flat_map(|(name, value)| [name, value]))
    }

    pub fn runner_label(mut labels: Vec<String>) -> String {
        labels.sort();
        labels.dedup();
        labels.join(",")
    }

    /// Reads stored tags, which a config's rules may have taken past a document's limits.
    pub fn stored<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        /// Unlike a bare `Cow`, it borrows from the input where it can.
        #[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
        struct Text<'a>(#[serde(borrow)] Cow<'a, str>);
        let pairs = BTreeMap::<Text, Text>::deserialize(input)?;
        Ok(pairs
            .iter()
            .map(|(name, value)| (&*name.0, &*value.0))
            .collect())
    }
}

/// An empty value is no tag. Of two with one name, the later counts.
impl<N: AsRef<str>, V: AsRef<str>> FromIterator<(N, V)> for Tags {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut pairs: Vec<(N, V)> = pairs
            .into_iter()
            .filter(|(_, value)| !value.as_ref().is_empty())
            .collect();
        pairs.sort_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
        let size = pairs
            .iter()
            .map(|(name, value)| name.as_ref().len() + value.as_ref().len())
            .sum();
        let (mut text, mut bounds) = (String::with_capacity(size), Vec::with_capacity(pairs.len()));
        for (name, value) in pairs
            .chunk_by(|a, b| a.0.as_ref() == b.0.as_ref())
            .filter_map(<[_]>::last)
        {
            let mut append = |part: &str| {
                text.push_str(part);
                text.len() as u32
            };
            bounds.push(Bounds {
                name: append(""),
                value: append(name.as_ref()),
                end: append(value.as_ref()),
            });
        }
        Self(Arc::new(Packed { text, bounds }))
    }
}

impl std::fmt::Debug for Tags {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Tags {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Tags {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(flatten_tags(<&RawValue>::deserialize(input)?)
            .map_err(D::Error::custom)?
            .into_iter()
            .collect())
    }
}

type Pairs<'a> = Vec<(Cow<'a, str>, Cow<'a, str>)>;

/// Turns a JSON object of matrix values into tags, in the order written.
pub fn flatten_tags(object: &RawValue) -> Result<Pairs<'_>, String> {
    let mut tags = Vec::new();
    if object.get().len() > limits::TAGS_PER_JOB * limits::TEXT_BYTES {
        return Err(format!(
            "takes at most {} tags of up to {} bytes",
            limits::TAGS_PER_JOB,
            limits::TEXT_BYTES
        ));
    }
    match object.get().as_bytes().first() {
        Some(b'{') => flatten("".into(), object, 0, &mut tags)?,
        Some(b'n') => {}
        _ => return Err("takes an object of tag names and values".into()),
    }
    Ok(tags)
}

fn flatten<'a>(
    name: Cow<'a, str>,
    raw: &'a RawValue,
    depth: usize,
    tags: &mut Pairs<'a>,
) -> Result<(), String> {
    if depth > limits::TAG_NESTING {
        return Err(format!(
            "takes values nested at most {} deep",
            limits::TAG_NESTING
        ));
    }
    if name.len() > limits::TAG_NAME_BYTES || (name.is_empty() && depth > 0) {
        return Err(format!(
            "takes tag names of 1 to {} bytes",
            limits::TAG_NAME_BYTES
        ));
    }
    let unreadable = |_| "takes valid Unicode".to_owned();
    let word = |raw| {
        lenient::spelling(raw)
            .map(trimmed)
            .map_err(|got| format!("takes text for {name:?}, not {got}"))
    };
    let value = match raw.get().as_bytes().first() {
        Some(b'{') => {
            for (key, inner) in lenient::fields(raw).map_err(unreadable)? {
                let path = if depth == 0 {
                    word(key)?
                } else {
                    format!("{name}.{}", word(key)?).into()
                };
                flatten(path, inner, depth + 1, tags)?;
            }
            return Ok(());
        }
        Some(b'[') => {
            let mut values = Vec::new();
            for item in serde_json::from_str::<Vec<&RawValue>>(raw.get()).map_err(unreadable)? {
                let mut inner = Vec::new();
                flatten(name.clone(), item, depth + 1, &mut inner)?;
                values.extend(inner.into_iter().map(|(_, value)| value.into_owned()));
            }
            if name == RUNNER {
                Tags::runner_label(values)
            } else {
                values.join(",")
            }
            .into()
        }
        _ => word(raw)?,
    };
    if value.len() > limits::TEXT_BYTES {
        return Err(format!(
            "takes values of up to {} bytes, and {name:?} is longer",
            limits::TEXT_BYTES
        ));
    }
    if !value.is_empty() {
        tags.push((name, value));
    }
    if tags.len() > limits::TAGS_PER_JOB {
        return Err(format!("takes at most {} tags", limits::TAGS_PER_JOB));
    }
    Ok(())
}

fn trimmed(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.trim().len() == text.len() {
        text
    } else {
        text.trim().to_owned().into()
    }
}
