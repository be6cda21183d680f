//! Keeps secrets out of what `report` sends: a local log has not been through GitHub's masking.

use super::built_in;
use regex::Regex;
use std::sync::LazyLock;

const MASK: &str = "***";
/// A variable whose name holds one of these is a secret.
const SECRET_WORDS: &[&str] = &[
    "TOKEN",
    "SECRET",
    "PASSW",
    "PASSPHRASE",
    "CREDENTIAL",
    "APIKEY",
    "_API_KEY",
    "_ACCESS_KEY",
    "_PRIVATE_KEY",
    "_PAT_",
    "_DSN",
];
/// With one of these it may be a secret, or a setting such as `CACHE_KEY` or `OPT_PASS`.
const DOUBTFUL_WORDS: &[&str] = &["_KEY", "_PASS", "_PWD", "_AUTH_"];
/// Shorter values would mask ordinary words.
const SHORTEST_MASKED: usize = 6;
/// A test's password, such as `postgres`, is often a word of the matrix too.
const SHORTEST_MASKED_IN_NAMES: usize = 12;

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

pub struct Redactor {
    /// Longest first, so that no secret is left half visible by a shorter one inside it.
    secrets: Vec<Secret>,
}

struct Secret {
    value: String,
    is_certain: bool,
}

impl Redactor {
    pub fn new(environment: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut secrets = Vec::new();
        for (name, value) in environment {
            let name = format!("_{}_", name.to_uppercase());
            let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
            let is_a_setting =
                matches!(name.as_str(), "_PWD_" | "_SSH_AUTH_SOCK_") || name.contains("TOKENIZER");
            if is_a_setting || !(has(SECRET_WORDS) || has(DOUBTFUL_WORDS)) {
                continue;
            }
            // Logs are read by line.
            for line in value
                .lines()
                .map(str::trim)
                .filter(|line| line.len() >= SHORTEST_MASKED)
            {
                let is_certain = has(SECRET_WORDS) && line.len() >= SHORTEST_MASKED_IN_NAMES;
                secrets.push(Secret {
                    value: line.to_owned(),
                    is_certain,
                });
            }
        }
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
        Self { secrets }
    }

    /// For what a job printed: masks whatever may be a secret.
    pub fn redact(&self, text: &str) -> String {
        mask(text, self.secrets.iter())
    }

    /// For what says which job it is. Masking that makes it another job, so only certain secrets
    /// go.
    pub fn redact_name(&self, text: &str) -> String {
        // Alone on a line, a SHA-256 looks like a line of a private key.
        if text.len() == 64
            && text.bytes().all(|byte| byte.is_ascii_hexdigit())
            && !self.knows(text)
        {
            return text.to_owned();
        }
        mask(text, self.secrets.iter().filter(|secret| secret.is_certain))
    }

    fn knows(&self, text: &str) -> bool {
        self.secrets
            .iter()
            .any(|secret| secret.is_certain && text.contains(&secret.value))
    }
}

fn mask<'a>(text: &str, secrets: impl Iterator<Item = &'a Secret>) -> String {
    let text = secrets.fold(text.to_owned(), |text, secret| {
        text.replace(&secret.value, MASK)
    });
    SHAPES
        .replace_all(&text, format!("${{1}}${{2}}${{4}}{MASK}${{3}}"))
        .into_owned()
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
        let variables = [
            ("DEPLOY_PASSWORD", "tr0ub4dor"),
            ("PWD", "/src/app"),
            ("PATH", "/usr/bin"),
        ];
        let redactor =
            Redactor::new(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let token = format!("ghs_42_{}.{}", "a".repeat(30), "b".repeat(30));
        assert_eq!(
            redactor.redact(&format!(
                "/src/app /usr/bin tr0ub4dor {token} https://me:pw@host/x?sig=abc&y=1"
            )),
            "/src/app /usr/bin *** *** https://me:***@host/x?sig=***&y=1"
        );
    }
}
