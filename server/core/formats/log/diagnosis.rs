//! From the steps that failed to their errors and failed tests.

use super::ranking::{self, Candidate};
use super::reading::{self, ClassifiedLine, completed, title_lines};
use super::rules::Role;
use super::steps::Step;
use super::{Diagnosis, infrastructure, loose_ends, suites};
use crate::formats::redact::{clip_words, mask_shapes};
use crate::model::failures::signature::{Signature, normalise};
use crate::model::text::{fingerprint, without_nul};
use crate::model::{ErrorKind, ErrorRule, JobError, TestFailure};
use indexmap::IndexMap;
use std::collections::HashSet;

const MAX_ERRORS: usize = 100;
const MAX_TESTS: usize = 1000;
const SHOWN_BYTES: usize = 600;
const LINES_BEFORE: usize = 3;
const LINES_AFTER: usize = 9;
/// When we are unsure of the best line, the excerpt also shows this many runners-up.
const RUNNERS_UP: usize = 3;
const CANCELLED: &str = "The operation was canceled.";
/// A step this many times as long as an earlier one is the job's real work, and not clean-up.
const MUCH_LONGER: usize = 100;

/// A runner names a test in several places, each in its own way, so only the first way counts.
const WAYS_TO_NAME_A_TEST: [Role; 3] = [Role::Test, Role::NumberedTest, Role::TestMention];

/// How much a step's first error explains.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Confidence {
    /// The error says only that the step failed.
    Nothing,
    Guess,
    Error,
    Infrastructure,
    Diagnosis,
    OwnRule,
}

struct StepDiagnosis<'a> {
    step: &'a Step,
    diagnosis: Diagnosis,
    confidence: Confidence,
}

pub fn of(steps: &[Step], own_rules: &[ErrorRule]) -> Diagnosis {
    let mut found = fatal_steps(steps, own_rules);
    let Some(main) = main_step(found.iter().map(|one| one.confidence)) else {
        return Diagnosis::default();
    };
    let StepDiagnosis {
        mut diagnosis,
        confidence,
        ..
    } = found.remove(main);
    let is_alone = found.iter().all(|other| {
        matches!(
            other.confidence,
            Confidence::Nothing | Confidence::Infrastructure
        )
    });
    if confidence == Confidence::Infrastructure && !is_alone {
        // Another step failed differently, so the outage may not be the cause.
        diagnosis.errors[0].kind = Some(ErrorKind::Code);
        diagnosis.errors[0].guess = true;
    }
    let is_of_the_code = diagnosis.errors[0].kind == Some(ErrorKind::Code);
    for other in found
        .into_iter()
        .filter(|other| other.confidence > Confidence::Nothing && is_of_the_code)
    {
        if other.confidence != Confidence::Infrastructure || confidence < Confidence::Diagnosis {
            diagnosis.errors.extend(other.diagnosis.errors);
            diagnosis.tests.extend(other.diagnosis.tests);
            diagnosis.flakes.extend(other.diagnosis.flakes);
            diagnosis.failed_tests += other.diagnosis.failed_tests;
            diagnosis.is_partial |= other.diagnosis.is_partial;
        }
    }
    keep_distinct(&mut diagnosis);
    diagnosis
}

/// Applies rules that the change under test may have written. They can add a line for the server's
/// own rules to see, but cannot remove an error or excuse a failure.
pub fn with_untrusted_rules(steps: &[Step], rules: &[ErrorRule]) -> Diagnosis {
    let mut diagnosis = of(steps, &[]);
    if rules.is_empty() {
        return diagnosis;
    }
    let matched = steps
        .iter()
        .filter_map(|step| of_step(step, rules))
        .find(|found| found.confidence == Confidence::OwnRule);
    let Some(mut error) = matched.and_then(|found| found.diagnosis.errors.into_iter().next())
    else {
        return diagnosis;
    };
    let is_the_same = |other: &JobError| other.line == error.line;
    if error.kind == Some(ErrorKind::Code) {
        diagnosis.errors.retain(|other| !is_the_same(other));
        diagnosis.errors.insert(0, error);
    } else if !diagnosis.errors.iter().any(is_the_same) {
        (error.kind, error.guess) = (Some(ErrorKind::Code), true);
        diagnosis.errors.push(error);
    }
    diagnosis
}

/// Drops the steps that were allowed to fail: those with no diagnosis, before the job's real work.
fn fatal_steps<'a>(steps: &'a [Step], own_rules: &[ErrorRule]) -> Vec<StepDiagnosis<'a>> {
    let mut found: Vec<StepDiagnosis> = Vec::new();
    for later in steps.iter().filter_map(|step| of_step(step, own_rules)) {
        found.retain(|earlier| {
            let went_on = later.confidence > Confidence::Guess
                && later.step.size > MUCH_LONGER * earlier.step.size;
            earlier.confidence >= Confidence::Diagnosis || !went_on
        });
        found.push(later);
    }
    found
}

/// Picks the step that failed the job: the first, unless a later one has a diagnosis and it has
/// none.
fn main_step(steps: impl Iterator<Item = Confidence>) -> Option<usize> {
    let rank = |confidence| match confidence {
        Confidence::Nothing => 0,
        Confidence::Guess | Confidence::Error | Confidence::Infrastructure => 1,
        Confidence::Diagnosis => 2,
        Confidence::OwnRule => 3,
    };
    let ranked = steps
        .enumerate()
        .min_by_key(|(_, confidence)| std::cmp::Reverse(rank(*confidence)));
    ranked.map(|(position, _)| position)
}

/// Removes duplicates. Errors past the limit become one, whose text changes if any of them does.
fn keep_distinct(diagnosis: &mut Diagnosis) {
    let signature = |error: &JobError| {
        error
            .line
            .as_deref()
            .and_then(normalise)
            .map(|text| Signature::of(&text))
    };
    let mut seen = HashSet::new();
    diagnosis
        .errors
        .retain(|error| seen.insert(signature(error)));
    if diagnosis.errors.len() > MAX_ERRORS {
        let rest = diagnosis.errors.split_off(MAX_ERRORS - 1);
        let mut lines: Vec<String> = rest
            .iter()
            .filter_map(|error| normalise(error.line.as_deref()?))
            .collect();
        lines.sort_unstable();
        let mark = fingerprint(lines.iter().map(String::as_str)) as u32;
        diagnosis.errors.push(further(format!(
            "and {} more errors ({mark:08x})",
            rest.len()
        )));
    }
    let mut seen = HashSet::new();
    let tests = &mut diagnosis.tests;
    let with_repeats = tests.len();
    tests.retain(|test| seen.insert(test.name.clone()));
    diagnosis.failed_tests -= (with_repeats - tests.len()) as u64;
    tests.truncate(MAX_TESTS);
}

fn further(line: String) -> JobError {
    JobError {
        line: Some(line),
        kind: Some(ErrorKind::Code),
        ..JobError::default()
    }
}

fn shown(text: &str) -> String {
    without_nul(clip_words(&mask_shapes(text), SHOWN_BYTES))
}

fn of_step<'a>(step: &'a Step, own_rules: &[ErrorRule]) -> Option<StepDiagnosis<'a>> {
    let readings = reading::read(&step.lines);
    let failures = Failures::of(&readings);
    let choice = by_own_rule(&readings, own_rules).or_else(|| choose(&readings, &failures))?;
    let line_at = |index| shown(&completed(&readings, index));
    let first = JobError {
        line: Some(line_at(choice.index)),
        excerpt: Some(excerpt(&readings, &choice)),
        kind: Some(choice.kind),
        guess: choice.confidence <= Confidence::Guess,
        test: None,
    };
    let mut errors = vec![first];
    let mut is_partial = false;
    if choice.kind == ErrorKind::Code {
        let mut others = if choice.confidence == Confidence::Error {
            last_errors(&readings)
        } else {
            failures.lines.clone()
        };
        if choice.confidence > Confidence::Guess {
            others.extend(loose_ends::abnormal_ends(&readings));
            is_partial = loose_ends::was_cut_short(&readings);
        }
        if let Some(&last) = failures.lines.last()
            && failures.tests.is_empty()
            && loose_ends::was_survived(&readings, last)
        {
            others.extend(last_errors(&readings));
            is_partial = true;
        }
        errors.extend(others.into_iter().map(|index| further(line_at(index))));
        is_partial |= step.is_cut;
    }
    let failed_tests = match failures.tests.len() {
        0 if choice.kind == ErrorKind::Code => loose_ends::unnamed_tests(&readings),
        named => named as u64,
    };
    let test =
        |(name, index): (&String, &usize)| TestFailure::new(shown(name), Some(&line_at(*index)));
    let flakes = name_tests(&readings, |line| line.retried_as);
    let diagnosis = Diagnosis {
        errors,
        tests: failures.tests.iter().map(test).collect(),
        flakes: flakes.iter().take(MAX_TESTS).map(test).collect(),
        failed_tests,
        is_partial,
        step: step.name.as_deref().map(shown),
    };
    Some(StepDiagnosis {
        step,
        diagnosis,
        confidence: choice.confidence,
    })
}

/// The diagnoses of a step.
struct Failures {
    /// Each failed test's name, with the index of the line that reports it.
    tests: IndexMap<String, usize>,
    /// The indexes of those lines and of the tools' diagnoses, in order.
    lines: Vec<usize>,
}

impl Failures {
    fn of(readings: &[ClassifiedLine]) -> Self {
        let with = |role| (0..readings.len()).filter(move |&index| readings[index].is(role));
        let tests = name_tests(readings, |line| line.role);
        let mut lines: Vec<usize> = with(Role::Diagnosis)
            .chain(tests.values().copied())
            .collect();
        lines.sort_unstable();
        Self { tests, lines }
    }
}

/// The name of each test that the lines report in these roles, with the first line that does.
fn name_tests(
    readings: &[ClassifiedLine],
    role_of: fn(&ClassifiedLine) -> Option<Role>,
) -> IndexMap<String, usize> {
    let with =
        |role| (0..readings.len()).filter(move |&index| role_of(&readings[index]) == Some(role));
    let mut ways = WAYS_TO_NAME_A_TEST.into_iter();
    let Some(way) = ways.find(|&role| with(role).next().is_some()) else {
        return IndexMap::new();
    };
    let mut tests = IndexMap::new();
    let suites = suites::prefixes(readings);
    for index in with(way) {
        let is_numbered = readings[index].is(Role::NumberedTest);
        let further = if is_numbered {
            title_lines(readings, index)
        } else {
            0
        };
        let title = readings[index + 1..][..further]
            .iter()
            .map(|next| next.line.text.trim().to_owned());
        let name = readings[index]
            .test_name()
            .into_iter()
            .chain(title)
            .collect::<Vec<_>>()
            .join(" ");
        let name = name.trim_end_matches([':', ' ', '─']);
        if !name.is_empty() {
            let suite = suites.get(&index).map_or("", String::as_str);
            tests.entry(format!("{suite}{name}")).or_insert(index);
        }
    }
    tests
}

/// The line that matters most.
struct Choice {
    index: usize,
    kind: ErrorKind,
    confidence: Confidence,
    runners_up: Vec<usize>,
}

fn by_own_rule(readings: &[ClassifiedLine], own_rules: &[ErrorRule]) -> Option<Choice> {
    readings.iter().enumerate().find_map(|(index, reading)| {
        let rule = own_rules
            .iter()
            .find(|rule| rule.pattern.0.is_match(&reading.line.text))?;
        Some(Choice {
            index,
            kind: rule.kind,
            confidence: Confidence::OwnRule,
            runners_up: Vec::new(),
        })
    })
}

fn choose(readings: &[ClassifiedLine], failures: &Failures) -> Option<Choice> {
    if let Some(index) = infrastructure::at_fault(readings, !failures.lines.is_empty()) {
        let (kind, confidence) = (ErrorKind::Infrastructure, Confidence::Infrastructure);
        return Some(Choice {
            index,
            kind,
            confidence,
            runners_up: Vec::new(),
        });
    }
    let mut ranked: Vec<(f64, usize)> = candidates_in(readings, failures)
        .iter()
        .map(|one| (one.score(), one.index))
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut ranked = ranked.into_iter().map(|(_, index)| index);
    let mut index = ranked.next()?;
    if !readings[index].mentions_failure {
        // A step that was stopped from outside has no error of its own.
        index = readings
            .iter()
            .rposition(|reading| reading.line.text == CANCELLED)
            .unwrap_or(index);
    }
    let confidence = match readings[index].role {
        _ if !failures.lines.is_empty() => Confidence::Diagnosis,
        Some(Role::Error) if last_errors(readings).contains(&index) => Confidence::Error,
        _ if normalise(&readings[index].line.text).is_none() => Confidence::Nothing,
        _ => Confidence::Guess,
    };
    let is_apart =
        |other: &usize| !(index.saturating_sub(LINES_BEFORE)..=index + LINES_AFTER).contains(other);
    let is_worth_showing =
        |other: &usize| readings[*other].mentions_failure && !readings[*other].is(Role::Wrapper);
    let wanted = if confidence == Confidence::Diagnosis {
        0
    } else {
        RUNNERS_UP
    };
    let runners_up = ranked
        .filter(is_apart)
        .take(wanted)
        .filter(is_worth_showing)
        .collect();
    Some(Choice {
        index,
        kind: ErrorKind::Code,
        confidence,
        runners_up,
    })
}

/// If the step has diagnoses, only they are candidates.
fn candidates_in(readings: &[ClassifiedLine], failures: &Failures) -> Vec<Candidate> {
    if failures.lines.is_empty() {
        let got_over = infrastructure::got_over_before(readings);
        let may_matter = |&index: &usize| index >= got_over || !readings[index].is(Role::Outage);
        ranking::candidates(
            readings,
            &(0..readings.len()).filter(may_matter).collect::<Vec<_>>(),
        )
    } else {
        // A tool's later errors mostly follow from its first.
        let mut tools = HashSet::new();
        let mut lines = failures.lines.clone();
        lines.retain(|&index| {
            !readings[index].is(Role::Diagnosis) || tools.insert(readings[index].rule)
        });
        ranking::candidates(readings, &lines)
    }
}

/// The candidate lines of the step that the error is taken from.
pub fn candidates(steps: &[Step]) -> Vec<Candidate> {
    let found = fatal_steps(steps, &[]);
    let main = main_step(found.iter().map(|one| one.confidence));
    let readings = main
        .map(|main| reading::read(&found[main].step.lines))
        .unwrap_or_default();
    candidates_in(&readings, &Failures::of(&readings))
}

/// The errors after the job's last sign of progress.
fn last_errors(readings: &[ClassifiedLine]) -> Vec<usize> {
    let since = readings
        .iter()
        .rposition(|reading| reading.is_progress)
        .map_or(0, |index| index + 1);
    (since..readings.len())
        .filter(|&index| readings[index].is(Role::Error))
        .collect()
}

fn excerpt(readings: &[ClassifiedLine], choice: &Choice) -> String {
    let around = choice.index.saturating_sub(LINES_BEFORE)
        ..(choice.index + LINES_AFTER + 1).min(readings.len());
    let mut indexes: Vec<usize> = around.chain(choice.runners_up.iter().copied()).collect();
    indexes.sort_unstable();
    let streak = |indexes: &[usize]| {
        indexes
            .iter()
            .map(|&index| shown(&readings[index].line.text))
            .collect::<Vec<_>>()
            .join("\n")
    };
    indexes
        .chunk_by(|a, b| a + 1 == *b)
        .map(streak)
        .collect::<Vec<_>>()
        .join("\n…\n")
}
