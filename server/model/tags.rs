use super::{lenient, limits, text};
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::value::RawValue;
use std::{collections::BTreeMap, sync::Arc};

pub const PROJECT: &str = "project";
pub const RUNNER: &str = "runner";

/// A job's place in the matrix. Cheap to clone, since many jobs and attempts share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, utoipa::ToSchema)]
#[schema(value_type = Object, example = json!({"project": "cub", "compiler": "GCC13"}))]
pub struct Tags(Arc<BTreeMap<String, String>>);

impl Tags {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether they say anything but where the job ran.
    pub fn describe_the_job(&self) -> bool {
        self.iter().any(|(name, _)| name != RUNNER)
    }

    /// An empty value is no tag.
    pub fn set(&mut self, name: &str, value: &str) {
        if !value.is_empty() && self.get(name) != Some(value) {
            Arc::make_mut(&mut self.0).insert(name.to_owned(), value.to_owned());
        }
    }

    pub fn overlay(&mut self, newer: &Tags) {
        if self.is_empty() {
            *self = newer.clone();
        } else {
            newer.iter().for_each(|(name, value)| self.set(name, value));
        }
    }

    /// Adds the tags of `older` that are missing here.
    pub fn underlay(&mut self, older: &Tags) {
        for (name, value) in older.iter() {
            if self.get(name).is_none() {
                self.set(name, value);
            }
        }
    }

    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Tags {
        self.iter().filter(|(name, _)| keep(name)).collect()
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.iter().flat_map(|(name, value)| [name, value])
    }

    pub fn fingerprint(&self) -> i64 {
        text::fingerprint(self.words())
    }

    pub fn runner_label(mut labels: Vec<String>) -> String {
        labels.sort();
        labels.dedup();
        labels.join(",")
    }
}

impl From<BTreeMap<String, String>> for Tags {
    fn from(tags: BTreeMap<String, String>) -> Self {
        Self(Arc::new(tags))
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Tags {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self(Arc::new(pairs.filter(|(_, value): &(String, String)| !value.is_empty()).collect()))
    }
}

impl<'de> Deserialize<'de> for Tags {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(flatten_tags(<&RawValue>::deserialize(input)?).map_err(D::Error::custom)?.into_iter().collect())
    }
}

/// Turns a JSON object of matrix values into tags, in the order written.
pub fn flatten_tags(object: &RawValue) -> Result<Vec<(String, String)>, String> {
    let mut tags = Vec::new();
    if object.get().len() > limits::TAGS_PER_JOB * limits::TEXT_BYTES {
        return Err(format!("takes at most {} tags of up to {} bytes", limits::TAGS_PER_JOB, limits::TEXT_BYTES));
    }
    match object.get().as_bytes().first() {
        Some(b'{') => flatten("", object, 0, &mut tags)?,
        Some(b'n') => {}
        _ => return Err("takes an object of tag names and values".into()),
    }
    Ok(tags)
}

fn flatten(name: &str, raw: &RawValue, depth: usize, tags: &mut Vec<(String, String)>) -> Result<(), String> {
    if depth > limits::TAG_NESTING {
        return Err(format!("takes values nested at most {} deep", limits::TAG_NESTING));
    }
    if name.len() > limits::TAG_NAME_BYTES || (name.is_empty() && depth > 0) {
        return Err(format!("takes tag names of 1 to {} bytes", limits::TAG_NAME_BYTES));
    }
    let unreadable = |_| "takes valid Unicode".to_owned();
    let value = match raw.get().as_bytes().first() {
        Some(b'{') => {
            for (key, inner) in serde_json::from_str::<IndexMap<String, &RawValue>>(raw.get()).map_err(unreadable)? {
                let key = text::without_nul(key);
                let path = if depth == 0 { key } else { format!("{name}.{key}") };
                flatten(path.trim(), inner, depth + 1, tags)?;
            }
            return Ok(());
        }
        Some(b'[') => {
            let mut values = Vec::new();
            for item in serde_json::from_str::<Vec<&RawValue>>(raw.get()).map_err(unreadable)? {
                let mut inner = Vec::new();
                flatten(name, item, depth + 1, &mut inner)?;
                values.extend(inner.into_iter().map(|(_, value)| value));
            }
            if name == RUNNER { Tags::runner_label(values) } else { values.join(",") }
        }
        _ => lenient::spelling(raw).map_err(|got| format!("takes text for {name:?}, not {got}"))?.trim().to_owned(),
    };
    if value.len() > limits::TEXT_BYTES {
        return Err(format!("takes values of up to {} bytes, and {name:?} is longer", limits::TEXT_BYTES));
    }
    if !value.is_empty() {
        tags.push((name.to_owned(), value));
    }
    if tags.len() > limits::TAGS_PER_JOB {
        return Err(format!("takes at most {} tags", limits::TAGS_PER_JOB));
    }
    Ok(())
}
