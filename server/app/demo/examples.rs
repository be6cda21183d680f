//! Which examples there are, and loading them.

use super::{acting, cases, generated, probing};
use crate::Service;
use crate::ingest::merging::Announce;
use crate::ingest::{self};
use crate::repos::configs::ConfigChange;
use crate::repos::{self, changes};
use crate::runs::{self, Filter};
use anyhow::Result;
use chrono::{SubsecRound, TimeDelta, Utc};
use matrixlens_core::model::{Document, RepoName, Time};
use matrixlens_core::wire::RepoSettings;

struct Example {
    name: &'static str,
    /// The note on the example's pages that says where the data comes from.
    note: &'static str,
    config: &'static str,
    runs: fn(Time) -> Result<Vec<Document>>,
}

const CCCL_NOTE: &str = "NVIDIA/cccl's real job lists. Outcomes, times and cache counts are \
                         reconstructed from the reports \
                         that its CI published, and commit ids are placeholders.";

/// In the order in which the home page lists them.
const EXAMPLES: [Example; 7] = [
    Example {
        name: generated::NAME,
        note: "Generated data: 90 days of an invented library, with planted breakages, flakes, a \
               slowdown and a cold cache. It has owners, and its flaky tests are in quarantine.",
        config: generated::CONFIG,
        runs: |now| Ok(generated::history(now)),
    },
    Example {
        name: acting::NAME,
        note: "Generated data: two incidents, one with a cause that probes found, a bad machine, a \
               known issue, a blocking check and an automatic re-run (pull request 209).",
        config: acting::CONFIG,
        runs: |now| Ok(acting::history(now)),
    },
    Example {
        name: "_demo/cccl",
        note: CCCL_NOTE,
        config: include_str!("data/cccl-2024-10.toml"),
        runs: |_| {
            published(&[
                include_str!("data/cccl-2591-1.json"),
                include_str!("data/cccl-2591-2.json"),
                include_str!("data/cccl-2591-3.json"),
            ])
        },
    },
    Example {
        name: "_demo/cccl-may-2024",
        note: CCCL_NOTE,
        config: include_str!("data/cccl-2024-05.toml"),
        runs: |_| {
            published(&[
                include_str!("data/cccl-1745-1.json"),
                include_str!("data/cccl-1745-2.json"),
            ])
        },
    },
    Example {
        name: "_demo/llama.cpp",
        note: "A reconstruction from a few published figures: two Windows CUDA jobs hold up \
               llama.cpp's CI. The rest is invented.",
        config: "",
        runs: |now| Ok(cases::llama(now)),
    },
    Example {
        name: "_demo/intel-llvm",
        note: "A reconstruction from a few published figures: a debug build of Intel's LLVM \
               stalls on libclc. The rest is invented.",
        config: "",
        runs: |now| Ok(cases::llvm(now)),
    },
    Example {
        name: "_demo/rccl",
        note: "A reconstruction of a published case: RCCL's build time grows for gfx11xx only. \
               The figures are invented.",
        config: "",
        runs: |now| Ok(cases::rccl(now)),
    },
];

pub fn note(repo: &RepoName) -> Option<&'static str> {
    Some(EXAMPLES[position(repo)?].note)
}

pub fn position(repo: &RepoName) -> Option<usize> {
    EXAMPLES
        .iter()
        .position(|example| example.name == repo.as_str())
}

/// Each example is loaded once, in one transaction.
pub async fn load(service: &Service) -> Result<()> {
    let now = Utc::now().trunc_subsecs(0);
    for example in &EXAMPLES {
        let name: RepoName = example.name.parse().map_err(anyhow::Error::msg)?;
        let mut tx = service.pool.begin().await?;
        let repo = repos::find_or_create(&mut tx, &name).await?;
        if !runs::list(&mut *tx, &repo, &Filter::default(), 1)
            .await?
            .is_empty()
        {
            continue;
        }
        changes::set(
            &mut tx,
            repo.id,
            &RepoSettings {
                public: Some(true),
                ..RepoSettings::default()
            },
        )
        .await?;
        changes::change_config(&mut tx, repo.id, ConfigChange::Put(Some(example.config))).await?;
        for mut document in (example.runs)(now)? {
            document.run.repo = name.clone();
            ingest::merge(&mut tx, repo.id, vec![document], Announce::No).await?;
        }
        if example.name == acting::NAME {
            acting::add_records(&mut tx, repo.id, now).await?;
        }
        tx.commit().await?;
        if example.name == acting::NAME {
            probing::bisect(service, &service.repo(repo.id).await?).await?;
        }
    }
    Ok(())
}

fn published(files: &[&str]) -> Result<Vec<Document>> {
    let mut documents = files
        .iter()
        .map(|file| Ok(Document::parse(file.as_bytes())?.document))
        .collect::<Result<Vec<_>>>()?;
    // One run has no timestamps, and belongs before the others.
    let before_all = documents
        .iter()
        .filter_map(Document::date)
        .min()
        .map(|time| time - TimeDelta::hours(3));
    documents
        .iter_mut()
        .for_each(|document| document.run.created_at = document.date().or(before_all));
    Ok(documents)
}
