//! How often sccache and ccache hit and missed during a build.
//!
//! Their counts can vanish while the build runs: sccache's server may exit, and a script may zero
//! either tool's. So we sample the counts, and add up how they grow.

use matrixlens_core::formats::cache;
use matrixlens_core::model::{Cache, text};
use std::convert::Infallible;
use std::io::ErrorKind;
use std::process::Stdio;
use std::time::{Duration, Instant};
use tokio::process::Command;

const TIMEOUT: Duration = Duration::from_secs(2);
/// A pause is this many times as long as the sample before it, so sampling costs the build little.
const PAUSE_PER_SAMPLE: u32 = 50;
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// No file can be made below this path.
const NOWHERE: &str = "/dev/null/nowhere";

/// Adds up the growth of counts that may start again from zero. Whatever was counted between the
/// last sample and such a restart is missed, so the sum is never too high.
#[derive(Clone, Copy, Default)]
struct Growth {
    last: Option<Cache>,
    sum: Cache,
}

impl Growth {
    fn add(&mut self, sample: Option<Cache>) {
        let Some(now) = sample else { return };
        let last = self.last.replace(now).unwrap_or(now);
        let has_restarted = now.hits < last.hits || now.misses < last.misses;
        let start = if has_restarted {
            Cache::default()
        } else {
            last
        };
        self.sum.hits = self.sum.hits.saturating_add(now.hits - start.hits);
        self.sum.misses = self.sum.misses.saturating_add(now.misses - start.misses);
    }
}

pub struct Samples {
    sccache_before: Option<Cache>,
    sccache: Growth,
    ccache: Growth,
}

impl Samples {
    pub async fn begin() -> Self {
        let mut samples = Self {
            sccache_before: None,
            sccache: Growth::default(),
            ccache: Growth::default(),
        };
        samples.take().await;
        samples.sccache_before = samples.sccache.last;
        samples
    }

    pub async fn keep_taking(&mut self) -> Infallible {
        let mut pause = SHORTEST_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            let started = Instant::now();
            self.take().await;
            pause = (started.elapsed() * PAUSE_PER_SAMPLE).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        }
    }

    /// `None` if neither tool was used.
    pub async fn finish(mut self, stops: &PrintedStops) -> Option<Cache> {
        self.take().await;
        let printed = stops.growth(self.sccache_before, self.sccache.last);
        // Each of the two can only miss compilations, so the higher one is nearer the truth.
        let total = |counts: &Cache| counts.hits.saturating_add(counts.misses);
        let sccache = std::cmp::max_by_key(printed, self.sccache.sum, total);
        let sum = Cache {
            hits: sccache.hits.saturating_add(self.ccache.sum.hits),
            misses: sccache.misses.saturating_add(self.ccache.sum.misses),
        };
        (sum != Cache::default()).then_some(sum)
    }

    async fn take(&mut self) {
        // Before 0.7.7, sccache starts a server if there is none, and the build would then use that
        // one with our settings. Without a temporary folder and an error log, it cannot start one.
        let mut sccache = Command::new("sccache");
        sccache
            .arg("--show-stats")
            .envs([("TMPDIR", NOWHERE), ("SCCACHE_ERROR_LOG", NOWHERE)]);
        let mut ccache = Command::new("ccache");
        ccache.arg("--print-stats");
        let (sccache, ccache) = tokio::join!(ask(sccache), ask(ccache));
        self.sccache.add(sccache);
        self.ccache.add(ccache);
    }
}

/// A tool that is not installed, or has no server, has counted nothing. `None` if we cannot tell.
async fn ask(mut tool: Command) -> Option<Cache> {
    let answer = tool.stdin(Stdio::null()).kill_on_drop(true).output();
    match tokio::time::timeout(TIMEOUT, answer).await.ok()? {
        Ok(output) if output.status.success() => cache::read(&text::decode(&output.stdout)).ok(),
        Ok(output) => output.status.code().map(|_| Cache::default()),
        Err(error) => (error.kind() == ErrorKind::NotFound).then(Cache::default),
    }
}

/// The final counts that `sccache --stop-server` prints. A script that stops the server right after
/// its last compilation leaves no time for a sample.
#[derive(Default)]
pub struct PrintedStops {
    counts: Vec<Cache>,
    /// The beginning of a printout whose counts have not all come yet.
    unfinished: Option<Vec<u8>>,
}

impl PrintedStops {
    const HEADING: &[u8] = b"Stopping sccache server...";
    const PRINTOUT_BYTES: usize = 4 << 10;

    /// Takes whole lines of the build's output.
    pub fn feed(&mut self, lines: &[u8]) {
        if self.unfinished.is_none() && memchr::memmem::find(lines, Self::HEADING).is_none() {
            return;
        }
        for line in lines.split_inclusive(|byte| *byte == b'\n') {
            if line.starts_with(Self::HEADING) {
                self.unfinished = Some(Vec::new());
            }
            let Some(mut printout) = self.unfinished.take() else {
                continue;
            };
            printout.extend_from_slice(line);
            match cache::read(&text::decode(&printout)) {
                Ok(counts) => self.counts.push(counts),
                Err(_) if printout.len() < Self::PRINTOUT_BYTES => self.unfinished = Some(printout),
                Err(_) => {}
            }
        }
    }

    fn growth(&self, before: Option<Cache>, after: Option<Cache>) -> Cache {
        let mut growth = Growth::default();
        growth.add(before);
        for counts in &self.counts {
            growth.add(Some(*counts));
            growth.add(Some(Cache::default()));
        }
        // If this machine's server is untouched, the stopped one ran in a container.
        if after != before {
            growth.add(after);
        }
        growth.sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(hits: u64, misses: u64) -> Option<Cache> {
        Some(Cache { hits, misses })
    }

    #[test]
    fn growth_begins_at_the_first_answer_and_survives_silence_and_restarts() {
        let mut growth = Growth::default();
        for sample in [
            None,
            counts(100, 50),
            counts(103, 51),
            None,
            counts(104, 51),
            counts(2, 0),
        ] {
            growth.add(sample);
        }
        assert_eq!(Some(growth.sum), counts(6, 1));
    }

    #[test]
    fn each_stop_counts_once_and_other_statistics_in_the_output_do_not() {
        let mut stops = PrintedStops::default();
        stops.feed(b"Cache hits 90\nCache misses 90\nStopping sccache server...\nCache hits 12\n");
        stops.feed(b"Cache hits (C/C++) 12\nCache misses 5\nStopping sccache server...\nCache hits 20\nCache misses 6\n");
        assert_eq!(
            Some(stops.growth(counts(10, 5), counts(1, 0))),
            counts(23, 6)
        );
    }
}
