//! The names that CI systems give to the legs of a matrix by default.

use matrixlens_core::model::{limits, text};

/// GitHub cuts the name of a matrix job to this many characters.
const LONGEST_AT_GITHUB: usize = 100;

/// The order of a matrix's values in a name.
#[derive(Clone, Copy, PartialEq)]
pub enum LegNames {
    AsWritten,
    /// By the names of their keys, as in Gitea.
    Sorted,
}

pub struct JobName {
    pub name: String,
    /// The whole name, if the CI system cuts it.
    pub key: Option<String>,
}

impl LegNames {
    pub fn name(self, job: String, matrix: &[(String, String)]) -> JobName {
        let mut matrix = Vec::from_iter(matrix);
        if self == Self::Sorted {
            matrix.sort();
        }
        let values: Vec<&str> = matrix.iter().map(|(_, value)| value.as_str()).collect();
        let whole = if values.is_empty() {
            job
        } else {
            format!("{job} ({})", values.join(", "))
        };
        if self == Self::Sorted || whole.chars().count() <= LONGEST_AT_GITHUB {
            return JobName {
                name: whole,
                key: None,
            };
        }
        let start = whole.chars().take(LONGEST_AT_GITHUB - 3);
        JobName {
            name: start.chain("...".chars()).collect(),
            key: Some(text::clip(&whole, limits::TEXT_BYTES)),
        }
    }
}
