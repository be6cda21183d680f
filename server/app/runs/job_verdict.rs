//! One job's verdict, for its page and for coding agents.

use crate::database::Result;
use crate::pulls::reports::Depth;
use crate::repos::Repo;
use crate::{Service, compute};
use matrixlens_core::model::RunKey;
use matrixlens_core::model::failures::signature::Signature;
use matrixlens_core::render::reasons;
use matrixlens_core::report::{Evidence, FailedJob, Matrix, Verdict, judge};

pub struct Judged {
    pub failed: FailedJob,
    pub is_of_a_base_branch: bool,
}

impl Judged {
    pub fn verdict(&self, evidence: &Evidence) -> (Verdict, String) {
        (
            evidence.verdict(),
            reasons::reason(evidence, self.is_of_a_base_branch),
        )
    }

    /// `None` if all of the job's failures have the same evidence.
    pub fn verdict_of(&self, test: &str) -> Option<(Verdict, String)> {
        let mut groups = self.failed.verdicts.iter();
        let own = groups.find(|group| group.signatures.contains(&Signature::of(test)))?;
        Some(self.verdict(&own.evidence))
    }
}

impl Service {
    /// Returns `None` for a job that did not fail. In both cases the history is up to date afterwards.
    pub async fn judge_job(
        &self,
        repo: &Repo,
        key: RunKey,
        matrix: &Matrix,
        index: usize,
    ) -> Result<Option<Judged>> {
        if !matrix.jobs[index].job.broke() {
            self.digest_stale(repo, Some(key)).await?;
            return Ok(None);
        }
        let history = self.history(repo, key, matrix, Depth::OnlyProblems).await?;
        let failed = compute(|| judge(matrix, &history))
            .into_iter()
            .find(|failed| failed.index == index);
        Ok(failed.map(|failed| Judged {
            failed,
            is_of_a_base_branch: history.is_of_a_base_branch,
        }))
    }
}
