//! `.ninja_log`, versions 5 to 7.

use super::FormatError;
use crate::model::text::clip;
use crate::model::{Timing, limits};
use std::collections::{HashMap, HashSet};

const TARGETS_KEPT: usize = 50;
/// One job may run ninja several times, with its tests between.
const PAUSE_BETWEEN_JOBS_S: f64 = 3600.0;

/// One run of one command, which has a line for each of its outputs.
#[derive(PartialEq, Eq, Hash)]
struct Step<'a> {
    start_ms: u32,
    end_ms: u32,
    command_hash: &'a str,
}

struct Entry<'a> {
    output: &'a str,
    /// When the output was written, in seconds since some epoch.
    written_s: Option<f64>,
    step: Step<'a>,
}

impl<'a> Entry<'a> {
    fn read(line: &'a str) -> Option<Self> {
        let [start, end, written, output, command_hash] = line.split('\t').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        // The unit is nanoseconds, tenths of microseconds on Windows, or seconds from an old ninja.
        let written_s = match written.parse::<u64>().unwrap_or_default() as f64 {
            ticks @ 1e17.. => Some(ticks / 1e9),
            ticks @ 1e14.. => Some(ticks / 1e7),
            ticks @ 1e8..1e11 => Some(ticks),
            _ => None,
        };
        let step = Step {
            start_ms: start.parse().ok()?,
            end_ms: end.parse().ok()?,
            command_hash,
        };
        (!output.is_empty()).then_some(Self {
            output,
            written_s,
            step,
        })
    }
}

/// Skips the builds of earlier jobs in a reused build folder. They end where all earlier entries
/// are much older than all later ones. One entry's time would not do, since a copy keeps its old
/// time.
fn start_of_this_job(entries: &[Entry]) -> usize {
    let mut newest_before = vec![f64::NEG_INFINITY];
    for entry in entries {
        newest_before.push(
            newest_before[newest_before.len() - 1]
                .max(entry.written_s.unwrap_or(f64::NEG_INFINITY)),
        );
    }
    let mut first_start = f64::INFINITY;
    for (position, entry) in entries.iter().enumerate().rev() {
        let Some(written_s) = entry.written_s else {
            continue;
        };
        first_start = first_start.min(written_s - f64::from(entry.step.end_ms) / 1000.0);
        if newest_before[position].is_finite()
            && first_start - newest_before[position] > PAUSE_BETWEEN_JOBS_S
        {
            return position;
        }
    }
    0
}

/// From time to time ninja writes its log anew, in no order. Earlier builds then show only by their
/// times: before a long pause, several steps agree on when their build began. Copies do not.
fn end_of_earlier_builds(entries: &[Entry]) -> f64 {
    let timed = entries
        .iter()
        .filter_map(|entry| Some((entry.written_s?, &entry.step)));
    let mut timed: Vec<(f64, &Step)> = timed.collect();
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let began_s = |(written_s, step): &(f64, &Step)| written_s - f64::from(step.end_ms) / 1000.0;
    let pause = timed
        .windows(2)
        .rposition(|pair| began_s(&pair[1]) - pair[0].0 > PAUSE_BETWEEN_JOBS_S);
    let Some(earlier) = pause.map(|last| &timed[..=last]) else {
        return f64::NEG_INFINITY;
    };
    // An output's time lies between its step's start and its end.
    let agree = |pair: &[(f64, &Step)]| {
        let slack_ms = pair
            .iter()
            .map(|(_, step)| step.end_ms.saturating_sub(step.start_ms))
            .max();
        let slack_s = 1.0 + f64::from(slack_ms.unwrap_or_default()) / 1000.0;
        pair[0].1 != pair[1].1 && (began_s(&pair[0]) - began_s(&pair[1])).abs() <= slack_s
    };
    match earlier.last() {
        Some((written_s, _)) if earlier.windows(2).any(agree) => *written_s,
        _ => f64::NEG_INFINITY,
    }
}

/// The slowest build steps, each named after its first output.
pub fn read(text: &str) -> Result<Vec<Timing>, FormatError> {
    let mut lines = super::lines(text).map(str::trim);
    let version = lines.find_map(|line| {
        line.to_lowercase()
            .strip_prefix("# ninja log v")
            .map(str::to_owned)
    });
    match version.as_deref() {
        Some("5" | "6" | "7") => {}
        Some(other) => {
            return Err(FormatError(format!(
                "ninja log version {} is not 5, 6 or 7",
                clip(other, 20)
            )));
        }
        None => {
            return Err(FormatError(
                "not a ninja log: there is no \"# ninja log v\" line".into(),
            ));
        }
    }

    // Skip a line that an interrupted build has cut short.
    let entries: Vec<Entry> = lines.filter_map(Entry::read).collect();
    // Ninja appends, so an output's last entry is its current one.
    let mut latest = HashMap::new();
    let entries = &entries[start_of_this_job(&entries)..];
    let cut_off_s = end_of_earlier_builds(entries);
    let is_later = |entry: &Entry| entry.written_s.is_none_or(|at| at > cut_off_s);
    // Writing ninja's own file again is no build.
    let has_later_build = entries
        .iter()
        .any(|entry| is_later(entry) && entry.output != "build.ninja");
    for (position, entry) in entries.iter().enumerate() {
        if is_later(entry) || !has_later_build {
            latest.insert(entry.output, (position, &entry.step));
        }
    }
    let mut entries: Vec<_> = latest.into_iter().collect();
    entries.sort_by_key(|(_, (position, _))| *position);

    let mut seen = HashSet::new();
    let mut targets = Vec::new();
    for (output, (_, step)) in entries {
        let seconds = f64::from(step.end_ms.saturating_sub(step.start_ms)) / 1000.0;
        if seen.insert(step) {
            targets.push(Timing::new(clip(output, limits::ID_BYTES), seconds));
        }
    }
    let mut targets = Timing::longest_first(targets);
    targets.truncate(TARGETS_KEPT);
    Ok(targets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_counts_by_its_latest_entry_and_a_step_once() {
        let log = "# ninja log v6\r\n0\t9000\t1\ta.o\tf1\r\n0\t700\t1\tp.h\tf2\r\n0\t700\t1\tp.cc\tf2\r\n\r\n5\t305\t2\ta.o\tf1\r\n9\t";
        assert_eq!(
            read(log).unwrap(),
            [Timing::new("p.h", 0.7), Timing::new("a.o", 0.3)]
        );
        assert_eq!(read(&log.replace('\n', "")), read(log));
        assert!(
            read("# ninja log v4\n")
                .unwrap_err()
                .0
                .contains("version 4")
        );
    }
}
