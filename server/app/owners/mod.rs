//! Who owns a repository's tests, jobs and incidents.

pub mod read_code_owners;
mod store;

pub use read_code_owners::ReadCodeOwners;
pub use store::*;

use crate::database::Result;
use crate::repos::Repo;
use crate::{Feature, Service, compute};
use matrixlens_core::report::owners::Owners;

pub fn feature() -> Feature {
    Feature::default().task::<ReadCodeOwners>()
}

impl Service {
    pub async fn owners(&self, repo: &Repo) -> Result<Owners> {
        let config = self.config(repo.id).await?;
        let code_owners = code_owners(&self.pool, repo.id).await?;
        Ok(compute(|| Owners::new(config, &code_owners, &repo.name)))
    }
}
