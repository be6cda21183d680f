//! Moves flaky tests into quarantine and out of it, and answers whether a failed job may pass.

use super::RecheckKnownIssues;
use crate::database::{Result, locks};
use crate::history::cache::Recency;
use crate::repos::Repo;
use crate::runs::Filter;
use crate::sync::workflows;
use crate::tests::{lists, names};
use crate::{Service, compute, history, known_issues, queue};
use chrono::Utc;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::model::{Job, KnownIssue, MarkKind, RepoId, Run, TestLists};
use matrixlens_core::report::quarantine::letting_pass;
use matrixlens_core::report::quarantine::life_cycle::{Move, moves};
use matrixlens_core::report::test_results::list::TestSummary;
use matrixlens_core::wire::QuarantineAnswer;

/// The list shows a test for this long after it has left.
const DAYS_LISTED_AFTERWARDS: i32 = 90;
/// These latest runs show how many tests a job usually runs.
const RUNS_COMPARED: usize = 50;

impl Service {
    /// Brings the automatic entries up to date with the config, and with the tests as far as
    /// `recency` asks.
    pub async fn update_quarantine(&self, repo: &Repo, recency: Recency) -> Result<()> {
        if self.config(repo.id).await?.quarantine.flaky {
            self.follow_tests(repo, recency).await.map(drop)
        } else {
            self.move_tests(repo.id, None).await
        }
    }

    /// `tests` is `None` if the config does not ask for quarantine.
    pub async fn move_tests(&self, repo: RepoId, tests: Option<&[TestSummary]>) -> Result<()> {
        let now = Utc::now();
        if moves(tests, &known_issues::all(&self.pool, repo).await?, now).is_empty() {
            return Ok(());
        }
        let mut tx = self.pool.begin().await?;
        locks::known_issues(&mut tx, repo).await?;
        let known = known_issues::all(&mut *tx, repo).await?;
        for Move { test, record } in moves(tests, &known, now) {
            if record.left.is_some() {
                known_issues::end_automatic(&mut *tx, repo, test, &record).await?;
                continue;
            }
            let entry = KnownIssue {
                kind: MarkKind::Test,
                text: test.to_owned(),
                automatic: Some(record),
                created_by: "matrixlens".to_owned(),
                created_at: now,
                ..KnownIssue::default()
            };
            known_issues::add(&mut tx, repo, &entry).await?;
        }
        known_issues::delete_ended_automatic(&mut *tx, repo, DAYS_LISTED_AFTERWARDS).await?;
        queue::add(&mut *tx, &RecheckKnownIssues { repo, ending: None }).await?;
        Ok(tx.commit().await?)
    }

    pub async fn ask_quarantine(
        &self,
        repo: &Repo,
        run: &Run,
        job: Job,
    ) -> Result<QuarantineAnswer> {
        let _turn = self.plan_turns.take(repo.id).await;
        self.digest_stale(repo, None).await?;
        self.update_quarantine(repo, Recency::WithoutLongWait)
            .await?;
        let config = self.config(repo.id).await?;
        let known = self.known_issues_in_force(repo.id).await?;
        let tests = match compute(|| letting_pass::quarantined_tests(job.clone(), &config, &known))
        {
            Ok(tests) => tests,
            Err(refusal) => return Ok(refusal),
        };
        let workflow = workflows::key_of(&self.pool, repo.id, run.workflow()).await?;
        let lately = Filter {
            workflow: workflow.as_deref(),
            ..Filter::default()
        };
        let runs = history::runs(&self.pool, repo.id, &lately, RUNS_COMPARED).await?;
        let signatures: Vec<Signature> = tests.iter().map(|test| Signature::of(test)).collect();
        let named = names::read(&self.pool, repo.id, Some(&signatures)).await?;
        let mut usual = TestLists::default();
        usual
            .ids
            .extend(named.iter().map(|test| (test.signature, test.id)));
        let passed = letting_pass::lists_passed(&job, &runs);
        lists::read(
            &mut *self.pool.acquire().await?,
            repo.id,
            passed,
            &mut usual,
        )
        .await?;
        Ok(letting_pass::answer(&job, tests, &usual))
    }
}
