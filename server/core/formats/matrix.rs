//! A workflow's matrix as JSON: a list of entries, or GitHub's axes with `include` and `exclude`.

use crate::model::{MatrixEntry, Tags, flatten_tags, limits};
use indexmap::IndexMap;
use serde_json::value::RawValue;

/// Values keep their spelling, so that the workflow gets back what it gave.
type Fields<'a> = IndexMap<String, &'a RawValue>;

pub struct Entry {
    /// The entry as JSON on one line.
    pub json: String,
    pub job: MatrixEntry,
}

pub fn read(text: &str) -> Result<Vec<Entry>, String> {
    let whole: &RawValue =
        serde_json::from_str(text).map_err(|error| format!("is not valid JSON: {error}"))?;
    let written = if whole.get().starts_with('{') {
        let combinations = expand(object(whole, "the matrix")?)?.into_iter();
        combinations
            .map(|fields| serde_json::to_string(&fields).map_err(|error| error.to_string()))
            .collect::<Result<Vec<_>, _>>()?
    } else {
        let entries = list(whole, "the matrix")?.into_iter();
        entries.map(|entry| entry.get().to_owned()).collect()
    };
    if written.is_empty() {
        return Err("has no job".to_owned());
    }
    within_limit(written.len())?;
    let entry = |(position, json): (usize, String)| {
        // JSON breaks lines only between tokens, so joining them is safe.
        let json: String = json.lines().map(str::trim).collect();
        let job = job(&json).map_err(|why| format!("entry {}: {why}", position + 1))?;
        Ok(Entry { json, job })
    };
    written.into_iter().enumerate().map(entry).collect()
}

fn job(json: &str) -> Result<MatrixEntry, String> {
    if let Ok(name) = serde_json::from_str::<String>(json) {
        return Ok(MatrixEntry {
            name: Some(name),
            ..MatrixEntry::default()
        });
    }
    let fields: Fields = serde_json::from_str(json).map_err(|_| "takes an object or a name")?;
    let is_an_object = |value: &&RawValue| value.get().starts_with('{');
    // The entry already has the API's form.
    let is_only_a_name =
        fields.contains_key("name") && fields.keys().all(|key| key == "name" || key == "needs");
    if fields.get("tags").is_some_and(is_an_object) || is_only_a_name {
        return serde_json::from_str(json).map_err(|error| error.to_string());
    }
    if fields.is_empty() {
        return Err("needs a name or tags".to_owned());
    }
    let tags: Tags = serde_json::from_str(json).map_err(|error| error.to_string())?;
    // Any other value under this key is a coordinate of the matrix.
    let needs = fields.get("needs");
    Ok(MatrixEntry {
        name: tags.get("name").map(str::to_owned),
        tags: Some(tags),
        needs: needs.and_then(|names| serde_json::from_str(names.get()).ok()),
    })
}

fn object<'a>(value: &'a RawValue, what: &str) -> Result<Fields<'a>, String> {
    serde_json::from_str(value.get()).map_err(|_| format!("{what} takes an object"))
}

fn list<'a>(value: &'a RawValue, what: &str) -> Result<Vec<&'a RawValue>, String> {
    serde_json::from_str(value.get()).map_err(|_| format!("{what} takes a list"))
}

fn within_limit(jobs: usize) -> Result<(), String> {
    if jobs > limits::JOBS_PER_PLAN {
        return Err(format!("takes at most {} jobs", limits::JOBS_PER_PLAN));
    }
    Ok(())
}

/// A job in the making, with its values from the axes as tags.
#[derive(Clone, Default)]
struct Combination<'a> {
    fields: Fields<'a>,
    original: Tags,
}

fn expand(mut axes: Fields<'_>) -> Result<Vec<Fields<'_>>, String> {
    let mut take = |key: &str| {
        let entries = axes
            .shift_remove(key)
            .map_or(Ok(Vec::new()), |all| list(all, key))?;
        within_limit(entries.len())?;
        let what = format!("each entry of {key}");
        let entries = entries.into_iter().map(|entry| object(entry, &what));
        entries.collect::<Result<Vec<_>, _>>()
    };
    let (include, exclude) = (take("include")?, take("exclude")?);
    let mut combinations = vec![Combination::default(); usize::from(!axes.is_empty())];
    for (axis, values) in &axes {
        let values = list(values, axis)?;
        within_limit(combinations.len() * values.len())?;
        let mut wider = Vec::new();
        for combination in &combinations {
            for value in &values {
                let mut combination = combination.clone();
                combination.fields.insert(axis.clone(), value);
                combination.original = tags_of(&combination.fields, |_| true)?;
                wider.push(combination);
            }
        }
        combinations = wider;
    }
    let has_all = |combination: &Combination, wanted: &Tags| {
        let mut wanted = wanted.iter();
        wanted.all(|(name, value)| combination.original.get(name) == Some(value))
    };
    for excluded in &exclude {
        let wanted = tags_of(excluded, |_| true)?;
        combinations.retain(|combination| !has_all(combination, &wanted));
    }
    // An `include` entry extends every combination that it agrees with, or else is a new job.
    let mut added = Vec::new();
    for included in include {
        let wanted = tags_of(&included, |key| axes.contains_key(key))?;
        let mut fitting = combinations
            .iter_mut()
            .filter(|one| has_all(one, &wanted))
            .peekable();
        if fitting.peek().is_none() {
            added.push(included);
            continue;
        }
        let extra = included
            .into_iter()
            .filter(|(key, _)| !axes.contains_key(key));
        let extra: Fields = extra.collect();
        for combination in fitting {
            combination.fields.extend(extra.clone());
        }
    }
    Ok(combinations
        .into_iter()
        .map(|one| one.fields)
        .chain(added)
        .collect())
}

fn tags_of(fields: &Fields, is_wanted: impl Fn(&str) -> bool) -> Result<Tags, String> {
    let wanted = fields.iter().filter(|(key, _)| is_wanted(key));
    let wanted: IndexMap<&String, &&RawValue> = wanted.collect();
    let json = serde_json::value::to_raw_value(&wanted).map_err(|error| error.to_string())?;
    Ok(flatten_tags(&json)?.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entries(matrix: &str) -> Vec<String> {
        read(matrix)
            .unwrap()
            .into_iter()
            .map(|entry| entry.json)
            .collect()
    }

    #[test]
    fn axes_are_multiplied_then_excluded_from_and_then_added_to() {
        let matrix = r#"{
            "os": ["a", "b"], "py": [3.9, 3.10],
            "exclude": [{"os": "b", "py": "3.9"}],
            "include": [{"fast": false}, {"os": "b", "fast": true}, {"os": "c"}, {"os": "c", "py": 4}]
        }"#;
        assert_eq!(
            entries(matrix),
            [
                r#"{"os":"a","py":3.9,"fast":false}"#,
                r#"{"os":"a","py":3.10,"fast":false}"#,
                r#"{"os":"b","py":3.10,"fast":true}"#,
                r#"{"os":"c"}"#,
                r#"{"os":"c","py":4}"#,
            ]
        );
    }

    #[test]
    fn a_list_and_a_bare_include_are_their_entries_on_one_line() {
        assert_eq!(
            entries("[{\r\n  \"os\": \"a b\"\r\n}, \"lint\"]"),
            [r#"{"os": "a b"}"#, r#""lint""#]
        );
        assert_eq!(
            entries(r#"{"include": [{"os": "a"}, {"os": "b"}]}"#).len(),
            2
        );
    }

    #[test]
    fn an_empty_value_is_a_job_and_a_list_of_needs_is_read() {
        assert_eq!(entries(r#"{"flags": ["", "-O2"]}"#).len(), 2);
        let jobs =
            r#"[{"name": "a", "needs": "b"}, {"os": "x", "needs": ["b"]}, {"needs": "gpu"}]"#;
        let needs = read(jobs).unwrap().into_iter().map(|entry| entry.job.needs);
        let b = Some(vec!["b".to_owned()]);
        assert!(needs.eq([b.clone(), b, None]));
    }

    #[test]
    fn a_product_past_the_limit_is_refused_before_it_is_made() {
        let values = format!("{:?}", (0..100).collect::<Vec<_>>());
        let matrix = format!(r#"{{"a": {values}, "b": {values}, "c": {values}, "d": {values}}}"#);
        assert_eq!(read(&matrix).err().unwrap(), "takes at most 20000 jobs");
    }
}
