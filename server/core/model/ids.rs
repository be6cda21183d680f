//! Ids, each with a type of its own, so that one cannot be passed for another.

/// A text id that users choose. It can be read as a string, but a string does not convert to it
/// implicitly.
macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

/// An id that is a whole number, in JSON and in Postgres too.
macro_rules! number_id {
    ($(#[$doc:meta])* $name:ident($number:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
        pub struct $name(pub $number);

        impl From<$number> for $name {
            fn from(number: $number) -> Self {
                Self(number)
            }
        }

        impl std::str::FromStr for $name {
            type Err = std::num::ParseIntError;

            fn from_str(digits: &str) -> Result<Self, Self::Err> {
                digits.parse().map(Self)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

pub(crate) use number_id;

text_id! {
    /// The CI system's id for a run.
    RunId
}

text_id! {
    /// The CI system's id for one execution of a job.
    JobId
}

text_id! {
    /// A commit's hash, whole or shortened.
    CommitSha
}

text_id! {
    /// Our id for a probe. It is random, so that nobody's run has it by chance.
    ProbeId
}

number_id! {
    /// A pull request's number within its repository.
    PullNumber(i32)
}

number_id! {
    /// An incident's number within its repository.
    IncidentId(i64)
}

number_id! { KnownIssueId(i64) }

impl CommitSha {
    /// Either hash may be shortened, to no fewer than seven digits.
    pub fn is_same_commit(&self, other: &Self) -> bool {
        let shortens = |short: &str, long: &str| short.len() >= 7 && long.starts_with(short);
        self == other || shortens(self, other) || shortens(other, self)
    }
}

impl PullNumber {
    /// Reads the parameter `pr`, with or without a `#`.
    pub fn typed(text: &str) -> Result<Self, super::InputError> {
        let number = text.trim().trim_start_matches('#').parse().ok();
        number
            .and_then(Self::valid)
            .ok_or_else(|| super::InputError::new("pr", "takes a pull request's number"))
    }

    /// `None` for a number that no pull request has.
    pub fn valid(self) -> Option<Self> {
        (self.0 > 0).then_some(self)
    }
}
