//! An `exclude:` block for a GitHub workflow's matrix.

use crate::report::planning::exclusions::Exclusions;
use indexmap::IndexMap;

pub fn exclude_block(exclusions: &Exclusions) -> String {
    let mut block = "exclude:\n".to_owned();
    for entry in &exclusions.entries {
        let pairs: Vec<_> = entry
            .iter()
            .map(|(key, value)| (&**key, &**value))
            .collect();
        block += &format!("  - {}\n", mapping(&pairs));
    }
    block
}

/// Writes tags as a YAML mapping. A tag `gpu.name` becomes the key `name` inside `gpu`.
fn mapping(pairs: &[(&str, &str)]) -> String {
    let mut fields = Vec::new();
    let mut nested: IndexMap<&str, Vec<(&str, &str)>> = IndexMap::new();
    for &(key, value) in pairs {
        match key.split_once('.') {
            Some((outer, inner)) => nested.entry(outer).or_default().push((inner, value)),
            None => fields.push(format!("{}: {}", scalar(key), scalar(value))),
        }
    }
    for (key, inner) in nested {
        fields.push(format!("{}: {}", scalar(key), mapping(&inner)));
    }
    format!("{{ {} }}", fields.join(", "))
}

/// Quotes a value wherever YAML would change its type, so that `3.10` does not become `3.1`.
fn scalar(text: &str) -> String {
    let is_whole = text
        .parse::<i32>()
        .is_ok_and(|number| number.to_string() == text);
    let is_a_word = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text
            .chars()
            .all(|one| one.is_ascii_alphanumeric() || "-_.+/".contains(one));
    let reads_as_something_else = ["null", "yes", "no", "on", "off", "y", "n", "true", "false"]
        .contains(&text.to_ascii_lowercase().as_str());
    if is_whole || matches!(text, "true" | "false") || (is_a_word && !reads_as_something_else) {
        return text.to_owned();
    }
    // A JSON string is also a YAML string. GitHub evaluates `${{` even inside quotes, so an
    // expression has to spell it.
    serde_json::Value::from(text.replace("${{", "${{ '${{' }}")).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_meaning_and_stay_text() {
        let pairs = [
            ("gpu.name", "v100"),
            ("lto", "OFF"),
            ("py", "3.10"),
            ("std", "17"),
        ];
        assert_eq!(
            mapping(&pairs),
            r#"{ lto: "OFF", py: "3.10", std: 17, gpu: { name: v100 } }"#
        );
        assert_eq!(
            scalar("a }\n${{ secrets.X }}"),
            r#""a }\n${{ '${{' }} secrets.X }}""#
        );
    }
}
