//! The entries of a workflow's `exclude:` that drop the jobs that advice does not keep.

use super::known_jobs::KnownJob;
use crate::model::{RUNNER, Tags};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Exclusions {
    /// The workflow job that has this matrix, if the job names show it.
    pub job: Option<String>,
    pub entries: Vec<BTreeMap<String, String>>,
}

/// Jobs belong to one matrix if they sent the same keys and their names have the same prefix.
pub(super) fn find(jobs: &[&KnownJob], is_kept: impl Fn(usize) -> bool) -> Vec<Exclusions> {
    let mut matrices: IndexMap<(Option<&str>, Vec<&str>), Vec<usize>> = IndexMap::new();
    for (position, job) in jobs.iter().enumerate() {
        let keys = job.sent.iter().map(|(key, _)| key);
        let keys: Vec<&str> = keys.filter(|key| *key != RUNNER).collect();
        if !keys.is_empty() {
            let matrix = matrices.entry((job_id(&job.name), keys));
            matrix.or_default().push(position);
        }
    }
    let exclusions = |((job, keys), members): ((Option<&str>, Vec<&str>), Vec<usize>)| {
        // A key with only one value excludes nothing, and may not be a key of the matrix at all.
        let varies = |key: &&str| {
            let mut values = members.iter().map(|&member| jobs[member].sent.get(key));
            let first = values.next();
            values.any(|value| Some(value) != first)
        };
        let keys: Vec<&str> = keys.into_iter().filter(varies).collect();
        let entry = |&member: &usize| jobs[member].sent.only(|key| keys.contains(&key));
        let (kept, dropped): (Vec<usize>, Vec<usize>) =
            members.iter().partition(|&&at| is_kept(at));
        let kept: HashSet<Tags> = kept.iter().map(entry).collect();
        let dropped: IndexSet<Tags> = dropped.iter().map(entry).collect();
        let entries: Vec<_> = dropped
            .iter()
            .filter(|entry| !entry.is_empty() && !kept.contains(entry))
            .map(|entry| {
                entry
                    .iter()
                    .map(|(key, value)| (key.into(), value.into()))
                    .collect()
            })
            .collect();
        (!entries.is_empty()).then(|| Exclusions {
            job: job.map(str::to_owned),
            entries,
        })
    };
    matrices.into_iter().filter_map(exclusions).collect()
}

/// The `build` in `build (ubuntu, gcc)`.
fn job_id(name: &str) -> Option<&str> {
    let (id, _) = name.strip_suffix(')')?.split_once(" (")?;
    Some(id)
}
