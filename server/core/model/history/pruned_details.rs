//! Restores from a saved digest what retention has deleted of a run's details.

use crate::model::{Digest, Gate, Outcome, Symptom};
use std::collections::{HashMap, VecDeque};

impl Digest {
    /// `saved` is the run's digest from just before its details were deleted.
    pub fn carry_over(&mut self, saved: Digest) {
        // Jobs with one key keep their order, whatever the config says.
        let mut by_key: HashMap<i32, VecDeque<Outcome>> = HashMap::new();
        for outcome in saved.outcomes {
            by_key
                .entry(outcome.key_hash)
                .or_default()
                .push_back(outcome);
        }
        for outcome in &mut self.outcomes {
            let before = by_key
                .get_mut(&outcome.key_hash)
                .and_then(VecDeque::pop_front);
            outcome.carry_over(before.as_ref());
        }

        // A re-run brings some steps again, which must not count twice.
        for step in saved.steps {
            match self.steps.iter_mut().find(|known| known.name == step.name) {
                Some(known) if known.jobs < step.jobs => *known = step,
                Some(_) => {}
                None => self.steps.push(step),
            }
        }
        self.steps.sort_by(|a, b| b.total_s.total_cmp(&a.total_s));
    }
}

impl Outcome {
    fn carry_over(&mut self, before: Option<&Outcome>) {
        let mut attempts_before = before.into_iter().flat_map(Outcome::failed_attempts);
        for attempt in self.retried.iter_mut().chain(self.failure.as_deref_mut()) {
            let attempt_before = attempts_before.next();
            if attempt.symptom.is_known() || attempt.symptom.infrastructure {
                continue;
            }
            match attempt_before {
                Some(kept) => {
                    attempt.symptom = kept.symptom.clone();
                    attempt.tests = kept.tests.clone();
                    attempt.test_lists = kept.test_lists.clone();
                    // Without its error, a short last job would be mistaken for a gate.
                    attempt.only_follows &= kept.only_follows || self.gate == Some(Gate::Declared);
                }
                // The config left this job out at the time.
                None if before.is_none() => attempt.symptom = Symptom::lost(),
                None => {}
            }
        }
        let Some(before) = before else { return };
        self.tests_run = self.tests_run.or(before.tests_run);
        if self.test_lists.is_empty() {
            self.test_lists = before.test_lists.clone();
        }
        if self.flakes.is_empty() {
            self.flakes = before.flakes.clone();
            self.flaky_tests = before.flaky_tests.clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::failures::signature::Signature;
    use crate::model::{Config, Run, count_once};

    fn digest(jobs: &str) -> Digest {
        let config = Config::default();
        Digest::of(
            &Run::default(),
            &count_once(serde_json::from_str(jobs).unwrap(), &config),
            &config,
        )
    }

    #[test]
    fn each_attempt_gets_its_own_symptom_back_and_a_later_one_keeps_its_own() {
        let saved = digest(
            r#"[{"name": "a", "status": "failed", "error": {"line": "first"},
                 "steps": [{"name": "Build", "duration_s": 5}]}]"#,
        );
        let mut now = digest(
            r#"[{"name": "a", "status": "failed"},
                {"name": "a", "attempt": 2, "status": "failed", "error": {"line": "second"}},
                {"name": "was ignored", "status": "failed"}]"#,
        );
        now.carry_over(saved.clone());

        let errors: Vec<_> = now.outcomes[0]
            .failed_attempts()
            .map(|attempt| attempt.symptom.signatures().collect::<Vec<_>>())
            .collect();
        assert_eq!(
            errors,
            [[Signature::of("first")], [Signature::of("second")]]
        );
        assert_eq!(now.outcomes[1].broke().unwrap().symptom, Symptom::lost());
        assert_eq!(now.steps, saved.steps);
    }
}
