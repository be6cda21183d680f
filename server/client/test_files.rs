//! Finds and reads a command's test reports.

use crate::io::size_and_time;
use crate::quarantine::Reports;
use crate::strictness::Strictness;
use anyhow::{Context, Result};
use matrixlens_core::formats::test_report;
use matrixlens_core::model::{Job, Tests};
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The reports that were there before a command began.
#[derive(Default)]
pub struct EarlierFiles(HashMap<PathBuf, (u64, SystemTime)>);

impl EarlierFiles {
    pub fn find(patterns: &[String]) -> Self {
        let files = patterns.iter().flat_map(|pattern| matching(pattern));
        Self(
            files
                .filter_map(|file| Some((file.clone(), size_and_time(&file)?)))
                .collect(),
        )
    }

    fn has(&self, file: &Path) -> bool {
        self.0
            .get(file)
            .is_some_and(|before| size_and_time(file) == Some(*before))
    }
}

fn matching(pattern: &str) -> Vec<PathBuf> {
    if Path::new(pattern).is_file() {
        return vec![pattern.into()];
    }
    let found = glob::glob(pattern).into_iter().flatten().flatten();
    found.filter(|path| path.is_file()).collect()
}

pub fn add_tests(
    job: &mut Job,
    patterns: &[String],
    earlier: &EarlierFiles,
    strictness: Strictness,
) -> Result<Reports> {
    let mut reports = Reports::default();
    let mut files = BTreeSet::new();
    for pattern in patterns {
        let found = matching(pattern);
        let missing = || format!("no file matches {pattern}");
        strictness.allow(found.first().with_context(missing))?;
        if found.iter().all(|file| earlier.has(file)) {
            reports.doubtful = Some(format!(
                "the command wrote no report that matches {pattern}"
            ));
        }
        files.extend(found);
    }
    let mut tests = Tests::default();
    let mut any = false;
    for file in files {
        let failed_before = tests.failed;
        let is_read = strictness
            .read(Some(&file), |report| test_report::read(report, &mut tests))?
            .is_some();
        any |= is_read;
        // A runner that crashes leaves its report cut off.
        job.partial |= !is_read && !job.passed();
        if !is_read {
            reports.doubtful = Some(format!("{} cannot be read", file.display()));
        } else if tests.failed > failed_before && earlier.has(&file) {
            reports.doubtful = Some(format!("{} is from an earlier command", file.display()));
        }
    }
    job.tests = any.then_some(Box::new(tests));
    Ok(reports)
}
