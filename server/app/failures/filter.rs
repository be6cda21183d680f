//! What a search for failures asks for, on the page and in the API.

use super::search::FailureQuery;
use crate::http::{HttpError, Result};
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::{PullNumber, limits};
use serde::Deserialize;

/// An empty value is none.
#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FailureFilter {
    /// Part of an error's line or of a test's name, in any letter case. Of several lines, the first
    /// that tells something. A whole line also finds the errors that differ only in noise.
    q: Option<String>,
    /// A test's whole name.
    test: Option<String>,
    /// One error or one test, as our links give it.
    signature: Option<String>,
    branch: Option<String>,
    pr: Option<String>,
}

fn given(value: &Option<String>) -> Option<&str> {
    value
        .as_deref()
        .map(str::trim)
        .filter(|value| !value.is_empty())
}

impl FailureFilter {
    pub fn wanted(&self) -> Result<FailureQuery<'_>> {
        let lines = || {
            given(&self.q)
                .into_iter()
                .flat_map(str::lines)
                .map(str::trim)
        };
        let line = lines()
            .take(20)
            .find(|line| Signature::of_line(line).is_some())
            .or(lines().next());
        // A long line is stored with an ellipsis, which a pasted copy may include.
        let text = line.map(|line| {
            line[..line.floor_char_boundary(limits::SEARCH_TEXT_BYTES - 3)].trim_end_matches('…')
        });
        let signature = given(&self.signature).map(|digits| {
            Signature::from_address(digits)
                .ok_or_else(|| HttpError::invalid("signature", "takes 16 hexadecimal digits"))
        });
        let pr = given(&self.pr).map(|number| {
            let number = number
                .trim_start_matches('#')
                .parse()
                .ok()
                .and_then(PullNumber::valid);
            number.ok_or_else(|| HttpError::invalid("pr", "takes a pull request's number"))
        });
        Ok(FailureQuery {
            text,
            like_the_text: line.and_then(Signature::of_line),
            signature: signature.transpose()?,
            test: self.test.as_deref().filter(|name| !name.is_empty()),
            branch: given(&self.branch),
            pr: pr.transpose()?,
            before: None,
        })
    }
}
