//! Keeps secrets out of what `report` sends: a local log has not been through GitHub's masking.

use super::built_in;
use regex::Regex;
use std::sync::LazyLock;

const MASK: &str = "***";
const SECRET_WORDS: [&str; 12] = [
    "TOKEN",
    "SECRET",
    "PASSW",
    "PASSPHRASE",
    "CREDENTIAL",
    "APIKEY",
    "_KEY",
    "_PASS",
    "_PAT_",
    "_PWD",
    "_AUTH_",
    "_DSN",
];

/// Group 1 is context, which stays.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r#"(?x)
          ( (?i: \b (?:bearer|authorization: \x20* (?:basic|token)) ) \x20+ ) [\w.+/=~-]{12,}
        | ( :// [^\s/:@]* : ) [^\s/@]+ (@)
        | ( (?i: [?&] (?:sig|signature|x-amz-signature|x-amz-security-token|access_token|token) = ) ) [^\s&'"]+
        | gh[pousr]_ [\w.-]{20,} | github_pat_ \w{20,} | glpat- [\w-]{16,} | mxl_ \w{20,} | (?:npm|hf)_ [A-Za-z0-9]{30,}
        | pypi- [\w-]{40,} | xox[abeprs]- [\w-]{10,} | \b sk- [\w-]{24,} | [sr]k_live_ \w{16,} | AIza [\w-]{30,}
        | (?:AKIA|ASIA) [A-Z0-9]{16} | eyJ [\w-]{8,} \. [\w-]{8,} \. [\w-]*
        | -----BEGIN [A-Z\x20]* PRIVATE\x20KEY----- (?s:.*?) (?: -----END [A-Z\x20]*----- | $ )
        | (?m: ^ [A-Za-z0-9+/]{64} $ )
        "#,
    )
});

#[derive(Default)]
pub struct Redactor {
    /// Longest first, so that no secret is left half visible by a shorter one inside it.
    values: Vec<String>,
}

impl Redactor {
    pub fn new(environment: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut values = Vec::new();
        for (name, value) in environment {
            let name = format!("_{}_", name.to_uppercase());
            let is_a_setting = matches!(name.as_str(), "_PWD_" | "_SSH_AUTH_SOCK_") || name.contains("TOKENIZER");
            if !is_a_setting && SECRET_WORDS.iter().any(|word| name.contains(word)) {
                // Logs are read by line. Very short values would mask ordinary words.
                values.extend(value.lines().map(str::trim).filter(|line| line.len() >= 6).map(str::to_owned));
            }
        }
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self { values }
    }

    pub fn redact(&self, text: &str) -> String {
        let text = self.values.iter().fold(text.to_owned(), |text, value| text.replace(value, MASK));
        SHAPES.replace_all(&text, format!("${{1}}${{2}}${{4}}{MASK}${{3}}")).into_owned()
    }
}

/// Shortens between words only: half a secret would no longer be recognised.
pub fn clip_words(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(bytes)];
    format!("{}…", head.trim_end_matches(|c: char| !c.is_whitespace()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_values_and_token_shapes_are_masked() {
        let variables = [("DEPLOY_PASSWORD", "tr0ub4dor"), ("PWD", "/src/app"), ("PATH", "/usr/bin")];
        let redactor = Redactor::new(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let token = format!("ghs_42_{}.{}", "a".repeat(30), "b".repeat(30));
        assert_eq!(
            redactor.redact(&format!("/src/app /usr/bin tr0ub4dor {token} https://me:pw@host/x?sig=abc&y=1")),
            "/src/app /usr/bin *** *** https://me:***@host/x?sig=***&y=1"
        );
    }
}
