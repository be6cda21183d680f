//! `.ninja_log`, versions 5 to 7.

use super::FormatError;
use crate::model::{Timing, limits, text::clip};
use std::collections::HashMap;

const TARGETS_KEPT: usize = 50;

/// The slowest build steps, each named after its first output.
pub fn read(text: &str) -> Result<Vec<Timing>, FormatError> {
    let mut lines = super::lines(text).map(str::trim);
    let version = lines.find_map(|line| line.to_lowercase().strip_prefix("# ninja log v").map(str::to_owned));
    match version.as_deref() {
        Some("5" | "6" | "7") => {}
        Some(other) => return Err(FormatError(format!("ninja log version {} is not 5, 6 or 7", clip(other, 20)))),
        None => return Err(FormatError("not a ninja log: there is no \"# ninja log v\" line".into())),
    }

    // Ninja appends, so an output's last entry is its current one. A line that an interrupted build cut is passed over.
    let mut latest = HashMap::new();
    for (position, line) in lines.enumerate() {
        if let [start, end, _, output, command] = line.split('\t').collect::<Vec<_>>()[..]
            && let (Ok(start), Ok(end)) = (start.parse::<u32>(), end.parse::<u32>())
            && !output.is_empty()
        {
            latest.insert(output, ((start, end, command), position));
        }
    }
    let mut steps = HashMap::new();
    for (output, (step, position)) in latest {
        let first = steps.entry(step).or_insert((position, output));
        *first = (position, output).min(*first);
    }
    let timing = |((start, end, _), (_, output)): ((u32, u32, &str), (usize, &str))| {
        Timing::new(clip(output, limits::ID_BYTES), f64::from(end.saturating_sub(start)) / 1000.0)
    };
    let mut targets = Timing::longest_first(steps.into_iter().map(timing).collect());
    targets.truncate(TARGETS_KEPT);
    Ok(targets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_counts_by_its_latest_entry_and_a_step_once() {
        let log = "# ninja log v6\r\n0\t9000\t1\ta.o\tf1\r\n0\t700\t1\tp.h\tf2\r\n0\t700\t1\tp.cc\tf2\r\n\r\n5\t305\t2\ta.o\tf1\r\n9\t";
        assert_eq!(read(log).unwrap(), [Timing::new("p.h", 0.7), Timing::new("a.o", 0.3)]);
        assert_eq!(read(&log.replace('\n', "")), read(log));
        assert!(read("# ninja log v4\n").unwrap_err().0.contains("version 4"));
    }
}
