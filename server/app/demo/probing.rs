//! Plays the search for the cause of an example's incident, with made-up probes.

use super::acting::{self, BISECTED_ERROR, STEPS};
use super::builders::{fail, job, run};
use crate::history::digests;
use crate::ingest::merging::Announce;
use crate::probes::{self, NewProbe, Reason};
use crate::repos::Repo;
use crate::{Service, incidents, ingest};
use anyhow::Result;
use chrono::TimeDelta;
use matrixlens_core::forge::Trigger;
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{Document, ErrorKind};
use matrixlens_core::report::incidents::Suspect;
use matrixlens_core::report::probes::{Bisection, Next, Probe, ProbeResult};
use sqlx::PgConnection;

const PROBE_SPACING: TimeDelta = TimeDelta::minutes(8);

pub async fn bisect(service: &Service, repo: &Repo) -> Result<()> {
    for key in digests::stale(&service.pool, repo.id, None, usize::from(u16::MAX)).await? {
        service.digest(key).await?;
    }
    service.update_incidents(repo).await?;
    let open = incidents::lasting_until(&service.pool, repo.id, chrono::Utc::now()).await?;
    let Some(tracked) = open.first() else {
        return Ok(());
    };
    let incident = &tracked.incident;
    let commits = acting::bisected_commits(&incident.suspects);
    let config = service.config(repo.id).await?;
    let Some(plan) = service
        .plan_bisection(repo, tracked, commits, &config)
        .await?
    else {
        return Ok(());
    };
    let mut now = incident.body.began_at + PROBE_SPACING;
    let mut search = Bisection::after(None, None, now);
    let mut done: Vec<Probe> = Vec::new();
    let mut tx = service.pool.begin().await?;
    let end = loop {
        let sha = match search.next(&plan, &done) {
            Next::Probe(sha) => sha,
            Next::End(state) => break state,
        };
        let id = fingerprint([sha.as_str(), &done.len().to_string()]) as u64 >> 16;
        let probe = NewProbe {
            id: format!("{id:012x}").into(),
            reason: Reason::Incident {
                id: incident.id,
                search: search.number,
            },
            workflow: "probe.yml",
            sha: &sha,
            job: &plan.job,
            started_at: now,
        };
        done.push(play(&mut tx, repo, &probe, &plan.commits, search.number).await?);
        now += PROBE_SPACING;
    };
    search.plan = Some(plan);
    search.enter(end, now);
    incidents::save_bisection(&mut *tx, repo.id, incident.id, &search).await?;
    Ok(tx.commit().await?)
}

async fn play(
    tx: &mut PgConnection,
    repo: &Repo,
    probe: &NewProbe<'_>,
    commits: &[Suspect],
    search: i32,
) -> Result<Probe> {
    let mut since_the_cause = commits
        .iter()
        .skip_while(|commit| !acting::is_the_cause(commit));
    let result = match since_the_cause.any(|commit| commit.sha == *probe.sha) {
        true => ProbeResult::FailedAlike,
        false => ProbeResult::Passed,
    };
    let mut document = its_run(probe, result);
    document.run.repo = repo.name.clone();
    let run = document.run.id.clone();
    let key = ingest::merge(tx, repo.id, vec![document], Announce::No)
        .await?
        .key;
    probes::add(&mut *tx, repo.id, probe).await?;
    probes::set_run(&mut *tx, repo.id, &probe.id, &run).await?;
    if let Some(stored) = probes::of_run(&mut *tx, key).await? {
        probes::set_result(&mut *tx, repo.id, &stored, result).await?;
    }
    Ok(Probe {
        id: probe.id.clone(),
        sha: probe.sha.clone(),
        job: probe.job.name.clone(),
        search,
        started_at: probe.started_at,
        run: Some(run),
        result: Some(result),
    })
}

fn its_run(probe: &NewProbe, result: ProbeResult) -> Document {
    let at = probe.started_at;
    let mut build = job("probe", &[("runner", "self-hosted")], at, 10.0, &STEPS);
    if result == ProbeResult::FailedAlike {
        fail(&mut build, BISECTED_ERROR, None, ErrorKind::Code);
    }
    let title = format!("matrixlens probe {}", probe.id);
    let mut document = run(
        &format!("probe-{}", probe.id),
        &title,
        None,
        at,
        vec![build],
    );
    document.run.workflow = Some("probe".into());
    document.run.event = Trigger::Probe.name().map(str::to_owned);
    document
}
