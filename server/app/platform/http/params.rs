//! The parameters that many routes take.

use super::{HttpError, Result};
use axum::Json;
use matrixlens_core::model::RepoName;
use matrixlens_core::wire::Paged;
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct RepoPath {
    #[param(example = "acme")]
    owner: String,
    #[param(example = "widgets")]
    repo: String,
}

impl RepoPath {
    pub fn name(&self) -> Result<RepoName, &'static str> {
        format!("{}/{}", self.owner, self.repo).parse()
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// Default 50, at most 500.
    pub limit: Option<u32>,
}

impl Paging {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(50).clamp(1, 500) as usize
    }

    pub fn cursor<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        let given = self.cursor.as_deref().filter(|cursor| !cursor.is_empty());
        given
            .map(|cursor| {
                parse(cursor).ok_or_else(|| {
                    HttpError::invalid("cursor", "takes the `next` of the page before")
                })
            })
            .transpose()
    }

    /// Takes one page of a list that is wholly in memory.
    pub fn slice<T>(&self, all: Vec<T>) -> Result<Json<Paged<T>>> {
        let start = self
            .cursor(|cursor| cursor.parse::<u32>().ok())?
            .unwrap_or_default() as usize;
        let next = Some(start + self.limit())
            .filter(|end| *end < all.len())
            .map(|end| end.to_string());
        Ok(Json(Paged {
            items: all.into_iter().skip(start).take(self.limit()).collect(),
            next,
        }))
    }
}
