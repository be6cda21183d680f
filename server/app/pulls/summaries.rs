//! Whether each pull request can merge, and why not. A summary takes a whole report, so it is
//! stored until something that it depends on changes.

use super::open::OpenPull;
use crate::database::Result;
use crate::history::cache::{Cached, Recency};
use crate::history::cache_store::{self, CacheKey, CacheKind};
use crate::repos::{Repo, configs};
use crate::{Service, compute};
use matrixlens_core::model::text::fingerprint;
use matrixlens_core::model::{PullNumber, Totals};
use matrixlens_core::render::{gaps, words};
use matrixlens_core::report::{Clearance, CommitSummary, Verdict};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

/// The worker keeps the summaries of the list's first page up to date.
pub const PULLS_A_PAGE: usize = 25;

#[derive(Serialize, utoipa::ToSchema)]
pub struct ListedPull {
    #[serde(flatten)]
    pub pull: OpenPull,
    #[serde(flatten)]
    pub summary: PullSummary,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct PullSummary {
    pub clearance: Clearance,
    /// Why it cannot merge. Null if it can.
    pub reason: Option<String>,
    pub problems: ProblemCounts,
    pub totals: Totals,
}

/// The head's problems, by verdict.
#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct ProblemCounts {
    pub new: usize,
    pub unknown: usize,
    pub known: usize,
    pub flaky: usize,
    pub infrastructure: usize,
}

impl ProblemCounts {
    pub fn excused(&self) -> usize {
        self.known + self.flaky + self.infrastructure
    }
}

impl PullSummary {
    fn of(summary: &CommitSummary) -> Self {
        let clearance = summary.clearance();
        let reason = || gaps::describe(&summary.gaps, summary.reports.len() > 1, words::unquoted);
        Self {
            clearance,
            reason: (clearance != Clearance::Clear).then(reason),
            problems: ProblemCounts {
                new: summary.count_problems(Verdict::New),
                unknown: summary.count_problems(Verdict::Unknown),
                known: summary.count_problems(Verdict::Known),
                flaky: summary.count_problems(Verdict::Flaky),
                infrastructure: summary.count_problems(Verdict::Infrastructure),
            },
            totals: summary.totals.clone(),
        }
    }

    /// Later runs of other changes cannot alter the summary of a head that has simply passed.
    fn rests_on_history(&self) -> bool {
        self.clearance != Clearance::Clear || self.totals.is_red()
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    /// What `inputs` gave when the summary was made.
    inputs: i64,
    summary: PullSummary,
}

/// For each pull request, a hash of all that its summary depends on, except for the history of other
/// runs: its head, its runs and their re-runs, the config, the known issues and the probes.
pub async fn inputs(pool: &PgPool, repo: &Repo, numbers: &[PullNumber]) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar!(
        r#"select concat_ws(' ', heads[cardinality(heads)], base_branch, retargeted_at, open_until > now(), trouble, comment_id,
               (select concat_ws(' ', count(*), sum(version), sum(synced_attempt), string_agg(reruns.state, ' ' order by id, reruns.attempt))
                from (select id, version, synced_attempt from runs where repo_id = $1 and pr = wanted.number
                      union select id, version, synced_attempt from runs
                            where repo_id = $1 and sha = heads[cardinality(heads)]) own
                left join reruns on (repo_id, run_id) = ($1, own.id)),
               (select md5(string_agg(concat_ws(' ', id, jobs, until, until < now()), ' ' order by id))
                from known_issues where repo_id = $1),
               (select count(result) from probes where repo_id = $1)) as "inputs!"
           from unnest($2::integer[]) with ordinality wanted (number, position)
           left join pulls on (repo_id, pulls.number) = ($1, wanted.number) order by position"#,
        repo.id.0,
        numbers as _,
    );
    let texts = query.fetch_all(pool).await?;
    let config = configs::in_force(pool, repo.id).await?.source;
    let settings = fingerprint([repo.default_branch.as_str(), &config]).to_string();
    Ok(texts
        .iter()
        .map(|text| fingerprint([text.as_str(), &settings]))
        .collect())
}

impl Service {
    /// A summary is always made again after a change to its own pull request. `recency` is about the
    /// history of other runs.
    pub async fn summarise_pulls(
        &self,
        repo: &Repo,
        pulls: Vec<OpenPull>,
        recency: Recency,
    ) -> Result<Cached<Vec<ListedPull>>> {
        let numbers: Vec<PullNumber> = pulls.iter().map(|pull| pull.number).collect();
        let all_inputs = inputs(&self.pool, repo, &numbers).await?;
        let subjects: Vec<String> = numbers.iter().map(PullNumber::to_string).collect();
        let entries =
            cache_store::read_all(&self.pool, repo.id, CacheKind::Pull, &subjects).await?;
        let is_large = entries.iter().any(|entry| entry.changes_behind > 0)
            && self.is_slow_to_analyse(repo).await?;
        let config = self.config(repo.id).await?;
        let mut listed = Cached::current(Vec::new());
        for ((pull, inputs), entry) in pulls.into_iter().zip(all_inputs).zip(entries) {
            let stored = entry
                .json
                .as_deref()
                .and_then(|json| serde_json::from_str::<Stored>(json).ok());
            let is_behind = |stored: &Stored| {
                entry.changes_behind > 0 && (!is_large || stored.summary.rests_on_history())
            };
            let may_lag = is_large && entry.may_lag(recency);
            let summary = match stored
                .filter(|stored| stored.inputs == inputs && (may_lag || !is_behind(stored)))
            {
                Some(stored) => {
                    listed.is_behind |= is_behind(&stored);
                    stored.summary
                }
                None => {
                    let reports = self.commit_reports(repo, pull.number, &config).await?;
                    let summary = compute(|| PullSummary::of(&reports.summary()));
                    let stored = Stored { inputs, summary };
                    let key = CacheKey {
                        kind: CacheKind::Pull,
                        subject: &pull.number.to_string(),
                    };
                    cache_store::save(
                        &self.pool,
                        repo.id,
                        key,
                        entry.history_version,
                        &serde_json::to_string(&stored)?,
                    )
                    .await?;
                    stored.summary
                }
            };
            listed.value.push(ListedPull { pull, summary });
        }
        Ok(listed)
    }

    /// Prepares the list's first page where a reader would otherwise wait, and forgets the summaries
    /// of pull requests that are no longer open.
    pub async fn refresh_pull_summaries(&self, repo: &Repo) -> Result<()> {
        let mut open = self.open_pulls(repo).await?;
        let subjects: Vec<String> = open.iter().map(|pull| pull.number.to_string()).collect();
        cache_store::keep_only(&self.pool, repo.id, CacheKind::Pull, &subjects).await?;
        if self.is_slow_to_analyse(repo).await? {
            open.truncate(PULLS_A_PAGE);
            self.summarise_pulls(repo, open, Recency::Exact).await?;
        }
        Ok(())
    }
}
