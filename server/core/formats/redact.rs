//! Keeps secrets out of what `report` sends: a local log has not been through GitHub's masking.

use super::built_in;
use percent_encoding::percent_decode_str;
use regex::Regex;
use std::sync::LazyLock;
use url::Url;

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
    "WEBHOOK",
    "_HOOK_URL",
];
/// A name with one of these may hold a secret, or a setting such as `CACHE_KEY` or `OPT_PASS`.
const DOUBTFUL_WORDS: &[&str] = &["_KEY", "_PASS", "_PWD", "_AUTH_"];
/// Shorter values would mask ordinary words.
const SHORTEST_MASKED: usize = 6;
/// A test's password, such as `postgres`, is often a word of the matrix too.
const SHORTEST_MASKED_IN_NAMES: usize = 12;

/// Groups 1, 2 and 4 come before the secret and group 3 after it. They are not masked.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r#"(?x)
          ( (?i: \b (?:bearer|authorization: \x20* (?:basic|token)) ) \x20+ ) [\w.+/=~-]{12,}
        | ( :// (?: [^\s/:@]* : )? ) [^\s/]+ (@)
        | ( (?i: [?&] [\w-]* (?:sig|signature|token|secret|key|passw(?:or)?d|pwd|auth|credential) = )
          | hooks\.slack\.com/\w+/ | discord(?:app)?\.com/api/webhooks/ | \.webhook\.office\.com/ | api\.telegram\.org/bot
          ) [^\s&'"]+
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

impl Secret {
    /// The value as it is, URL-encoded, and escaped as in a quoted string.
    fn spellings(value: &str, is_named_secret: bool) -> Vec<Self> {
        if value.len() < SHORTEST_MASKED {
            return Vec::new();
        }
        let mut spellings = vec![
            value.to_owned(),
            url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
            value.escape_debug().to_string(),
        ];
        spellings.dedup();
        let is_certain = is_named_secret && value.len() >= SHORTEST_MASKED_IN_NAMES;
        let secret = |value| Self { value, is_certain };
        spellings.into_iter().map(secret).collect()
    }
}

/// A password in an address is a secret whatever its variable is called, as with `DATABASE_URL`.
fn password_in_address(value: &str) -> Option<String> {
    let address = Url::parse(value).ok()?;
    let password = percent_decode_str(address.password()?).decode_utf8_lossy();
    Some(password.into_owned())
}

/// The address's path, if it is long enough to be the secret part.
fn path_in_address(value: &str) -> Option<String> {
    let address = Url::parse(value).ok()?;
    let path = address.path();
    (path.len() >= SHORTEST_MASKED_IN_NAMES).then(|| path.to_owned())
}

impl Redactor {
    pub fn new(environment: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut secrets = Vec::new();
        for (name, value) in environment {
            let name = format!("_{}_", name.to_uppercase());
            secrets.extend(
                password_in_address(&value)
                    .into_iter()
                    .flat_map(|password| Secret::spellings(&password, true)),
            );
            let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
            let is_a_setting =
                matches!(name.as_str(), "_PWD_" | "_SSH_AUTH_SOCK_") || name.contains("TOKENIZER");
            if is_a_setting || !(has(SECRET_WORDS) || has(DOUBTFUL_WORDS)) {
                continue;
            }
            let is_named_secret = has(SECRET_WORDS);
            // Logs are read by line, and HTTP clients print an address's path apart from its host.
            let path = path_in_address(&value);
            for part in value.lines().chain(path.as_deref()) {
                secrets.extend(Secret::spellings(part.trim(), is_named_secret));
            }
        }
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
        Self { secrets }
    }

    /// Masks anything that may be a secret. Use it for what a job printed.
    pub fn redact(&self, text: &str) -> String {
        mask(text, self.secrets.iter())
    }

    /// Masks only certain secrets, since masking a name or a tag turns a job into another job.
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
    mask_shapes(&text)
}

/// Masks what is a secret by its looks, such as a token or the password in an address.
pub fn mask_shapes(text: &str) -> String {
    SHAPES
        .replace_all(text, format!("${{1}}${{2}}${{4}}{MASK}${{3}}"))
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

    #[test]
    fn credentials_inside_addresses_are_masked() {
        let variables = [
            (
                "CHAT_WEBHOOK_URL",
                "https://chat.test/hooks/k3y-0f-the-room",
            ),
            ("DATABASE_URL", "postgres://app:s3cr%2Ft-pw@db/app"),
        ];
        let redactor =
            Redactor::new(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        for (text, masked) in [
            ("POST https://chat.test/hooks/k3y-0f-the-room", "POST ***"),
            ("with url: /hooks/k3y-0f-the-room", "with url: ***"),
            ("wrong password s3cr/t-pw", "wrong password ***"),
            ("https://0123abcd@git.test/x", "https://***@git.test/x"),
            ("https://me:p@ss@host/x", "https://me:***@host/x"),
            ("https://h/x?api_key=abc&n=1", "https://h/x?api_key=***&n=1"),
            (
                "https://hooks.slack.com/services/T0/B0/xyz",
                "https://hooks.slack.com/services/***",
            ),
            ("https://npm.test/@acme/ui", "https://npm.test/@acme/ui"),
        ] {
            assert_eq!(redactor.redact(text), masked);
        }
    }
}
