//! What a search for failures asks for, on the page and in the API.

use super::search::{self, FailureQuery};
use crate::{compute, database};
use matrixlens_core::formats::log::pasted;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::{InputError, PullNumber, RepoId, limits};
use serde::Deserialize;
use sqlx::PgPool;

/// So short a text is looked for as it is.
const WORDS_IN_A_PHRASE: usize = 3;

/// An empty value is none.
#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FailureFilter {
    /// Part of an error's line or of a test's name, in any letter case. A whole line also finds the
    /// errors that differ only in noise, even with its time stamp or among other lines of its log.
    pub q: Option<String>,
    /// A test's whole name.
    pub test: Option<String>,
    /// One error or one test, as our links give it.
    pub signature: Option<String>,
    pub branch: Option<String>,
    pub pr: Option<String>,
}

fn given(value: &Option<String>) -> Option<&str> {
    value
        .as_deref()
        .map(str::trim)
        .filter(|value| !value.is_empty())
}

/// What a search looks for in place of the text that was typed.
enum Sought {
    Line(String),
    /// An error that the text holds among other words.
    Error(Signature),
}

/// A filter whose text has been matched with what is stored.
pub struct Search<'a> {
    filters: FailureQuery<'a>,
    sought: Option<Sought>,
}

impl Search<'_> {
    pub fn query(&self) -> FailureQuery<'_> {
        match &self.sought {
            None => self.filters,
            Some(Sought::Line(line)) => with_line(self.filters, line),
            Some(Sought::Error(signature)) => FailureQuery {
                signature: Some(*signature),
                ..self.filters
            },
        }
    }
}

fn with_line<'a>(filters: FailureQuery<'a>, line: &'a str) -> FailureQuery<'a> {
    // A long line is stored with an ellipsis, which a pasted copy may include.
    let text =
        line[..line.floor_char_boundary(limits::SEARCH_TEXT_BYTES - 3)].trim_end_matches('…');
    FailureQuery {
        text: Some(text),
        like_the_text: Signature::of_line(line),
        ..filters
    }
}

impl FailureFilter {
    /// All but the text.
    pub fn check(&self) -> Result<FailureQuery<'_>, InputError> {
        let signature = given(&self.signature).map(|digits| {
            Signature::from_address(digits)
                .ok_or_else(|| InputError::new("signature", "takes 16 hexadecimal digits"))
        });
        Ok(FailureQuery {
            signature: signature.transpose()?,
            test: self.test.as_deref().filter(|name| !name.is_empty()),
            branch: given(&self.branch),
            pr: given(&self.pr).map(PullNumber::typed).transpose()?,
            ..FailureQuery::default()
        })
    }

    pub async fn search(&self, pool: &PgPool, repo: RepoId) -> database::Result<Search<'_>> {
        let filters = self.check()?;
        let sought = match given(&self.q) {
            Some(typed) => Some(find_in(typed, filters, pool, repo).await?),
            None => None,
        };
        Ok(Search { filters, sought })
    }
}

/// Takes the first pasted line that is stored, and else the longest stored error within the text.
async fn find_in(
    typed: &str,
    filters: FailureQuery<'_>,
    pool: &PgPool,
    repo: RepoId,
) -> database::Result<Sought> {
    let mut lines = pasted::lines(typed);
    // What looks like a log's prefix may be part of the stored line.
    if !typed.contains('\n') && lines.first().is_none_or(|line| line != typed) {
        lines.insert(0, typed.to_owned());
    }
    let is_a_phrase = lines.len() == 1 && typed.split_whitespace().count() <= WORDS_IN_A_PHRASE;
    for line in &lines {
        if is_a_phrase || with_line(filters, line).matches_any(pool, repo).await? {
            return Ok(Sought::Line(line.clone()));
        }
    }
    let candidates = compute(|| pasted::signatures_within(typed));
    let found = search::first_stored(pool, repo, &candidates)
        .await?
        .filter(|_| filters.signature.is_none());
    Ok(found.map_or_else(|| Sought::Line(typed.to_owned()), Sought::Error))
}
