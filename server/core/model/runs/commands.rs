//! A job may run several commands that each report, as `script` and `after_script` do. A later
//! command adds to what the earlier ones found, and takes nothing back.

use super::lenient;
use crate::model::{Job, JobError, Status};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Keeps a command that failed without an error from hiding behind another command's error.
const SILENT_FAILURE: &str = "A command of this job failed, and gave no error";

/// One command's own result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(expecting = "a command: an object with id and status")]
pub struct Command {
    /// Any text that tells this command from the job's other commands.
    #[serde(deserialize_with = "lenient::name")]
    pub id: String,
    pub status: Status,
}

impl Job {
    /// Whether the job and the part report different commands.
    pub(crate) fn has_other_commands_than(&self, part: &Job) -> bool {
        let differs = |ours: &Command| part.commands.iter().any(|theirs| theirs.id != ours.id);
        self.commands.iter().any(differs)
    }

    /// Moves the results of `part`'s commands into the job, so that an ordinary merge can do the
    /// rest. Returns the status of all commands together.
    pub(crate) fn add_commands(&mut self, part: &mut Job) -> Option<Status> {
        let failed_in_silence = self.has_failed_in_silence();
        let mut found = part.take_results();
        let mut has_news = false;
        for command in std::mem::take(&mut part.commands) {
            match self.commands.iter_mut().find(|one| one.id == command.id) {
                Some(known) if known.status == command.status => {}
                Some(known) if command.status.stage() < known.status.stage() => {}
                Some(known) => (known.status, has_news) = (command.status, true),
                None => {
                    self.commands.push(command);
                    has_news = true;
                }
            }
        }
        let failed = self.commands.iter().filter(|one| one.status.is_failure());
        if failed.count() > 1 && (failed_in_silence || found.has_failed_in_silence()) {
            found.errors.push(JobError {
                line: Some(SILENT_FAILURE.to_owned()),
                ..JobError::default()
            });
        }
        if has_news {
            self.add_results(found);
        }
        let statuses = self.commands.iter().map(|command| command.status);
        statuses.min_by_key(|status| severity(*status))
    }

    fn has_failed_in_silence(&self) -> bool {
        let mut own = self.commands.iter().map(|command| command.status);
        own.any(Status::is_failure) && self.error.is_none() && self.failed_tests().is_empty()
    }

    fn take_results(&mut self) -> Job {
        Job {
            commands: self.commands.clone(),
            allow_failure: self.allow_failure.take(),
            started_at: self.started_at.take(),
            completed_at: self.completed_at.take(),
            duration_s: self.duration_s.take(),
            cache: self.cache.take(),
            targets: std::mem::take(&mut self.targets),
            tests: self.tests.take(),
            error: self.error.take(),
            errors: std::mem::take(&mut self.errors),
            ..Job::default()
        }
    }

    fn add_results(&mut self, found: Job) {
        let mut errors: Vec<JobError> = self.all_errors().cloned().collect();
        for error in found.all_errors() {
            if !errors.contains(error) {
                errors.push(error.clone());
            }
        }
        self.set_errors(errors);
        // The job may fail only if every command that failed was allowed to.
        let has_failed = |command: &&Command| command.status.is_failure();
        if found.commands.iter().any(|command| has_failed(&command)) {
            let is_the_first = self.commands.iter().filter(has_failed).count() == 1;
            if is_the_first || found.allow_failure != Some(true) {
                self.allow_failure = found.allow_failure;
            }
        }
        if let Some(more) = found.tests {
            self.tests.get_or_insert_default().add(*more);
        }
        if let Some(more) = found.cache {
            let cache = self.cache.get_or_insert_default();
            cache.hits = (cache.hits + more.hits).min(crate::model::limits::COUNT);
            cache.misses = (cache.misses + more.misses).min(crate::model::limits::COUNT);
        }
        self.targets.extend(found.targets);
        if self.origin != crate::model::Origin::Forge {
            self.started_at = self.started_at.into_iter().chain(found.started_at).min();
            self.completed_at = self.completed_at.max(found.completed_at);
            let durations = self.duration_s.into_iter().chain(found.duration_s);
            self.duration_s = durations.reduce(|sum, more| sum + more);
        }
    }
}

/// The worst status has the lowest number.
fn severity(status: Status) -> u8 {
    match status {
        Status::TimedOut => 0,
        Status::Failed => 1,
        Status::Cancelled => 2,
        Status::Running | Status::Queued => 3,
        Status::Passed => 4,
        Status::Skipped => 5,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each part is "command status", and perhaps an error line.
    fn merged(parts: &[&str]) -> Job {
        let part = |text: &&str| {
            let mut words = text.splitn(3, ' ');
            let id = words.next().unwrap().to_owned();
            let status: Status = words.next().unwrap().parse().unwrap();
            Job {
                status: Some(status),
                commands: vec![Command { id, status }],
                error: words.next().map(|line| {
                    Box::new(JobError {
                        line: Some(line.to_owned()),
                        ..JobError::default()
                    })
                }),
                ..Job::default()
            }
        };
        let merge = |mut job: Job, part: Job| {
            job.merge(part);
            job
        };
        parts.iter().map(part).reduce(merge).unwrap()
    }

    #[test]
    fn the_gravest_command_decides_in_either_order() {
        for (parts, status) in [
            (["a failed boom", "b passed"], Status::Failed),
            (["a passed", "b running"], Status::Running),
            (["a cancelled", "b passed"], Status::Cancelled),
            (["a passed", "b passed"], Status::Passed),
        ] {
            assert_eq!(merged(&parts).status(), status);
            assert_eq!(merged(&[parts[1], parts[0]]).status(), status);
        }
    }

    #[test]
    fn one_command_that_is_run_again_replaces_its_result() {
        assert!(merged(&["a failed boom", "a running", "a passed"]).passed());
    }

    #[test]
    fn every_command_s_failure_is_kept_once() {
        let lines = |parts: &[&str]| -> Vec<String> {
            let job = merged(parts);
            job.all_errors().flat_map(|one| one.line.clone()).collect()
        };
        assert_eq!(
            lines(&["a failed old", "b failed new", "b failed new"]),
            ["old", "new"]
        );
        assert_eq!(
            lines(&["a failed old", "b failed"]),
            ["old", SILENT_FAILURE]
        );
    }
}
