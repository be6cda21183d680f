//! The example repositories of `serve --demo`.

mod cases;
mod generated;

use crate::{
    model::{Document, Job, RepoName, Run, Status, Time, Timing, text::fingerprint},
    service::Service,
    store::{
        repos::{self, ConfigChange, Settings},
        runs::{self, Announce, Filter},
    },
};
use anyhow::Result;
use chrono::{SubsecRound, TimeDelta, Utc};

struct Example {
    name: &'static str,
    /// What its pages say of where the data comes from.
    note: &'static str,
    config: &'static str,
    runs: fn(Time) -> Result<Vec<Document>>,
}

const CCCL_NOTE: &str = "NVIDIA/cccl's real job lists. Outcomes, times and cache counts are reconstructed from the reports \
                         that its CI published, and commit ids are placeholders.";

const EXAMPLES: [Example; 6] = [
    Example {
        name: "_demo/cccl",
        note: CCCL_NOTE,
        config: include_str!("../../demo/cccl-2024-10.toml"),
        runs: |_| {
            published(&[
                include_str!("../../demo/cccl-2591-1.json"),
                include_str!("../../demo/cccl-2591-2.json"),
                include_str!("../../demo/cccl-2591-3.json"),
            ])
        },
    },
    Example {
        name: "_demo/cccl-may-2024",
        note: CCCL_NOTE,
        config: include_str!("../../demo/cccl-2024-05.toml"),
        runs: |_| {
            published(&[include_str!("../../demo/cccl-1745-1.json"), include_str!("../../demo/cccl-1745-2.json")])
        },
    },
    Example {
        name: "_demo/generated",
        note: "Generated data: 90 days of an invented library, with planted breakages, flakes, a slowdown and a cold cache.",
        config: generated::CONFIG,
        runs: |now| Ok(generated::history(now)),
    },
    Example {
        name: "_demo/llama.cpp",
        note: "A reconstruction from a few published figures: two Windows CUDA jobs hold up llama.cpp's CI. The rest is invented.",
        config: "",
        runs: |now| Ok(cases::llama(now)),
    },
    Example {
        name: "_demo/intel-llvm",
        note: "A reconstruction from a few published figures: a debug build of Intel's LLVM stalls on libclc. The rest is invented.",
        config: "",
        runs: |now| Ok(cases::llvm(now)),
    },
    Example {
        name: "_demo/rccl",
        note: "A reconstruction of a published case: RCCL's build time grows for gfx11xx only. The figures are invented.",
        config: "",
        runs: |now| Ok(cases::rccl(now)),
    },
];

pub fn note(repo: &RepoName) -> Option<&'static str> {
    EXAMPLES.iter().find(|example| example.name == repo.as_str()).map(|example| example.note)
}

/// Each example is loaded whole, and once.
pub async fn load(service: &Service) -> Result<()> {
    let now = Utc::now().trunc_subsecs(0);
    for example in &EXAMPLES {
        let name: RepoName = example.name.parse().map_err(anyhow::Error::msg)?;
        let mut tx = service.pool.begin().await?;
        let repo = repos::find_or_create(&mut tx, &name).await?;
        if !runs::list::<serde::de::IgnoredAny>(&mut *tx, &repo, &Filter::default(), 1).await?.is_empty() {
            continue;
        }
        repos::set(&mut tx, repo.id, &Settings { public: Some(true), ..Settings::default() }).await?;
        repos::change_config(&mut tx, repo.id, ConfigChange::Put(Some(example.config))).await?;
        for mut document in (example.runs)(now)? {
            document.run.repo = name.clone();
            runs::merge(&mut tx, repo.id, vec![document], Announce::No).await?;
        }
        tx.commit().await?;
    }
    Ok(())
}

fn published(files: &[&str]) -> Result<Vec<Document>> {
    let mut documents = files.iter().map(|file| Ok(Document::parse(file.as_bytes())?.0)).collect::<Result<Vec<_>>>()?;
    // One run has no times. It came before the others.
    let before_all = documents.iter().filter_map(Document::earliest_time).min().map(|time| time - TimeDelta::hours(3));
    documents.iter_mut().for_each(|document| document.run.created_at = document.earliest_time().or(before_all));
    Ok(documents)
}

/// A finished run on `main`, or for a pull request into it.
fn run(id: &str, title: &str, pr: Option<i32>, created_at: Time, jobs: Vec<Job>) -> Document {
    let run = Run {
        id: id.to_owned(),
        finished: true,
        workflow: Some("ci".into()),
        title: Some(title.to_owned()),
        sha: Some(format!("{:016x}", fingerprint([id, title]))),
        branch: Some(pr.map_or("main".into(), |pr| format!("change-{pr}"))),
        base_branch: pr.map(|_| "main".into()),
        created_at: Some(created_at),
        pr,
        ..Run::default()
    };
    Document { run, jobs }
}

/// A passed job that waits `queue_s` and then runs its steps.
fn job(name: &str, tags: &[(&str, &str)], queued_at: Time, queue_s: f64, steps: &[(&str, f64)]) -> Job {
    let steps: Vec<Timing> = steps.iter().map(|(name, seconds)| Timing::new(*name, seconds.round())).collect();
    let started_at = queued_at + TimeDelta::seconds(queue_s as i64);
    Job {
        name: name.to_owned(),
        status: Some(Status::Passed),
        tags: tags.iter().copied().collect(),
        queued_at: Some(queued_at),
        started_at: Some(started_at),
        completed_at: Some(started_at + TimeDelta::seconds(steps.iter().map(|step| step.duration_s as i64).sum())),
        steps,
        ..Job::default()
    }
}
