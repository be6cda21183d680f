//! Which readers share their turns and their downloads.

use axum::extract::Request;

/// Readers who have one share of the turns between them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ReaderGroup {
    /// Readers of the list of repositories.
    Everyone,
    /// Readers of one repository, by its name in lower case.
    Repo(String),
    /// Open pages that ask whether their subject has changed, which must not wait for a slow page.
    Watchers,
}

impl ReaderGroup {
    pub fn of_repo(name: &str) -> Self {
        Self::Repo(name.to_lowercase())
    }

    /// `None` for a request that takes no turn.
    pub fn of(request: &Request) -> Option<Self> {
        if !request.method().is_safe() {
            return None;
        }
        let parts: Vec<&str> = request.uri().path().split('/').skip(1).collect();
        let (owner, name, below) = match &parts[..] {
            [""] | ["api", "v1", "repos"] => return Some(Self::Everyone),
            ["r", owner, name, below @ ..] | ["api", "v1", "repos", owner, name, below @ ..] => {
                (owner, name, below)
            }
            _ => return None,
        };
        match below {
            // An import waits for the forge, and must not hold a turn meanwhile.
            ["backfill"] => None,
            ["runs" | "pulls" | "incidents", _, "version"] => Some(Self::Watchers),
            _ => {
                let name = format!("{owner}/{name}");
                let name = percent_encoding::percent_decode_str(&name).decode_utf8_lossy();
                Some(Self::of_repo(&name))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use axum::body::Body;

    #[test]
    fn a_repository_is_one_group_however_its_address_is_spelled() {
        let group = |path| ReaderGroup::of(&Request::get(path).body(Body::empty()).unwrap());
        let widgets = Some(ReaderGroup::Repo("acme/widgets".into()));
        assert_eq!(group("/r/Acme/%77idgets/runs/version"), widgets);
        assert_eq!(group("/api/v1/repos/acme/widgets"), widgets);
        assert_eq!(
            group("/r/acme/widgets/runs/1/version"),
            Some(ReaderGroup::Watchers)
        );
    }
}
