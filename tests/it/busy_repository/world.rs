//! What happens in the simulated repository, and why each job fails.

use crate::support::{
    fake_github::FakeGitHub,
    scenario::{Run, stamp},
};
use chrono::{DateTime, TimeDelta, Utc};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};

const JOBS: usize = 16;
/// The last ones run for pull requests and at night, but not for a merge.
const JOBS_OF_A_MERGE: usize = 13;
const MACHINES: usize = 24;
/// The first fails with an error of its own, the second with none.
const FLAKY_JOBS: usize = 2;
const FLAKE_RATE: f64 = 0.15;
const UNKNOWN_ERROR_SHARE: f64 = 0.2;
/// A rule needs three other pull requests, or four other changes on a machine.
const FIRST_TO_MEET: [usize; 2] = [3, 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    Real,
    RealWithoutError,
    /// It has no error, and the job fails without one in the same step for another cause too.
    RealButLikeAnother,
    OnMain,
    OnStaleBase,
    InPullBelow,
    Flake,
    Outage,
    Dependency,
    Machine,
    /// Among the first to meet a broken dependency or machine.
    FirstToMeet,
}

impl Truth {
    pub fn is_the_author_s(self) -> bool {
        self <= Self::RealButLikeAnother
    }
}

#[derive(Clone)]
struct Fault {
    truth: Truth,
    /// Empty if the log tells nothing.
    error: String,
    step: &'static str,
}

/// By job.
type Faults = BTreeMap<usize, Fault>;

#[derive(Clone)]
struct Commit {
    sha: String,
    at: DateTime<Utc>,
    faults: Faults,
}

struct Pull {
    fields: Value,
    faults: Faults,
    /// It is tested as it is, and not merged with its base.
    is_pushed: bool,
}

/// One thing that happened: a run, and perhaps a label's run after it.
pub struct Played {
    pub runs: Vec<Run>,
    pub pr: Option<i64>,
    /// By the name of each job that failed.
    pub truths: HashMap<String, Truth>,
    /// Whether its jobs set out to test the head on the base branch that it has now.
    pub is_of_current_code: bool,
    /// Events of the pull request itself.
    pub pull_events: Vec<Value>,
}

impl Played {
    /// Why the head must not merge, by what really happened. A defect that hides behind the base's
    /// broken build is none: its job did not run to its end, and `truths` has the base's for it.
    pub fn objection(&self) -> Option<String> {
        if !self.is_of_current_code {
            return Some("its code was not tested".to_owned());
        }
        let is_untested = |truth: Truth| matches!(truth, Truth::Outage | Truth::Machine);
        let mut jobs = self.truths.iter();
        let found = jobs.find(|(_, truth)| truth.is_the_author_s() || is_untested(**truth));
        found.map(|(job, truth)| format!("{job}: {truth:?}"))
    }
}

/// Something outside that is broken for a while.
struct Trouble {
    /// The job or the machine.
    number: usize,
    error: String,
    met: usize,
}

pub struct World {
    random: ChaCha8Rng,
    now: DateTime<Utc>,
    main: Vec<Commit>,
    pulls: Vec<Pull>,
    closed: usize,
    serial: usize,
    dependency: Option<Trouble>,
    bad_machine: Option<Trouble>,
    is_outage: bool,
}

fn job_name(job: usize) -> String {
    let compiler = ["gcc-12", "gcc-13", "clang-17", "clang-19"][job % 4];
    format!("test ({compiler}, c++{})", [14, 17, 20, 23][job / 4])
}

impl World {
    pub fn new(seed: u64) -> Self {
        let now = Utc::now() - TimeDelta::days(10);
        Self {
            random: ChaCha8Rng::seed_from_u64(seed),
            now,
            main: vec![Commit {
                sha: "m0".into(),
                at: now,
                faults: Faults::new(),
            }],
            pulls: Vec::new(),
            closed: 0,
            serial: 0,
            dependency: None,
            bad_machine: None,
            is_outage: false,
        }
    }

    pub fn loses_an_event(&mut self) -> bool {
        self.random.random_bool(0.3)
    }

    pub fn begin_round(&mut self, round: usize) {
        self.is_outage = round % 12 == 7;
        match round % 25 {
            3 => {
                let error = format!("ModuleNotFoundError: No module named 'dependency{round}'");
                let number = self.random.random_range(FLAKY_JOBS..JOBS);
                self.dependency = Some(Trouble {
                    number,
                    error,
                    met: 0,
                });
            }
            7 => self.dependency = None,
            12 => {
                let error = if round < 25 {
                    ""
                } else {
                    "RuntimeError: the device fell off the bus"
                };
                let number = self.random.random_range(0..MACHINES);
                self.bad_machine = Some(Trouble {
                    number,
                    error: error.into(),
                    met: 0,
                });
            }
            19 => self.bad_machine = None,
            _ => {}
        }
    }

    /// All but the latest pull requests get closed.
    pub fn closing(&mut self) -> Vec<Value> {
        let from = std::mem::replace(&mut self.closed, self.pulls.len().saturating_sub(4));
        self.pulls[from..self.closed]
            .iter()
            .map(|pull| pull.fields.clone())
            .collect()
    }

    pub fn next(&mut self, github: &FakeGitHub) -> Played {
        if self.random.random_bool(0.3) {
            self.on_main()
        } else {
            self.pull_request(github)
        }
    }

    /// Something more that happens to a pull request, unless another may yet be stacked on it.
    pub fn follow_up(&mut self, pr: i64, github: &FakeGitHub) -> Option<Played> {
        let pull = self.pulls[..self.pulls.len() - 1].get(pr as usize - 1)?;
        let (mut fields, tip) = (pull.fields.clone(), self.main.last()?.clone());
        if fields["base"]["ref"] != "main" || pull.is_pushed || !self.random.random_bool(0.3) {
            return None;
        }
        self.now += TimeDelta::minutes(10);
        let mut untested = Played {
            runs: Vec::new(),
            pr: Some(pr),
            truths: HashMap::new(),
            is_of_current_code: false,
            pull_events: Vec::new(),
        };
        let ending = match self.random.random_range(0..4) {
            // GitHub goes on naming the old base, and the change clashes with the new one.
            0 if fields["base"]["sha"] != tip.sha => {
                let mut faults = tip.faults;
                for (job, own) in self.breakage(Truth::Real, JOBS) {
                    faults.insert(job, on_top_of(faults.get(&job), own));
                }
                return Some(self.play(Run::of("ci", &fields), JOBS, &faults, Some(pr)));
            }
            0 | 1 => {
                fields["base"]["ref"] = json!("release");
                github.world().pulls.insert(pr, fields.clone());
                untested
                    .pull_events
                    .push(json!({"action": "edited", "pull_request": fields}));
                return Some(untested);
            }
            2 => "cancelled",
            _ => "skipped",
        };
        let run = Run::of("ci", &github.push(pr, &format!("p{pr}-again")));
        let run = (0..JOBS).fold(run, |run, job| run.job(&job_name(job), ending));
        let gate = if ending == "skipped" {
            "success"
        } else {
            "failure"
        };
        let run = run.job("finish", gate).after_the_others().finished();
        untested.runs.push(run.with("created_at", stamp(self.now)));
        Some(untested)
    }

    /// A merge, or the nightly.
    pub fn on_main(&mut self) -> Played {
        self.now += TimeDelta::minutes(20);
        let mut commit = self.main.last().unwrap().clone();
        if self.random.random_bool(0.25) {
            let nightly = Run::on_branch("nightly", "main", &commit.sha).with("event", "schedule");
            return self.play(nightly, JOBS, &commit.faults, None);
        }
        if self.random.random_bool(0.3) {
            commit.faults.clear();
        }
        if commit.faults.is_empty() && self.random.random_bool(0.3) {
            commit.faults = self.breakage(Truth::OnMain, JOBS_OF_A_MERGE);
        }
        commit.sha = format!("m{}", self.main.len());
        commit.at = self.now;
        self.main.push(commit.clone());
        self.play(
            Run::on_branch("ci", "main", &commit.sha),
            JOBS_OF_A_MERGE,
            &commit.faults,
            None,
        )
    }

    /// One error in a few jobs.
    fn breakage(&mut self, truth: Truth, among_jobs: usize) -> Faults {
        self.serial += 1;
        let (step, error) = match self.random.random_bool(0.5) {
            true => (
                "Build",
                format!(
                    "a.h:1:1: error: 'v{}' was not declared in this scope",
                    self.serial
                ),
            ),
            false => (
                "Test",
                format!("[  FAILED  ] Suite.Case{} (3 ms)", self.serial),
            ),
        };
        let error = if self.random.random_bool(UNKNOWN_ERROR_SHARE) {
            String::new()
        } else {
            error
        };
        let fault = Fault { truth, error, step };
        let jobs = self.random.random_range(1..=4);
        (0..jobs)
            .map(|_| (self.random.random_range(0..among_jobs), fault.clone()))
            .collect()
    }

    fn pull_request(&mut self, github: &FakeGitHub) -> Played {
        self.now += TimeDelta::minutes(20);
        let number = self.pulls.len() as i64 + 1;
        let sha = format!("p{number}");
        let mut fields = github.push(number, &sha);
        let tip = self.main.last().unwrap().clone();
        fields["base"]["sha"] = json!(tip.sha);
        let mut faults = tip.faults;
        let mut event = "pull_request";
        match (self.random.random_range(0..10), self.pulls.last()) {
            (0, Some(below)) => {
                fields["base"]["ref"] = below.fields["head"]["ref"].clone();
                fields["base"]["sha"] = below.fields["head"]["sha"].clone();
                faults = retold(&below.faults, Truth::InPullBelow);
            }
            (1 | 2, _) => {
                let old = self.main[self.main.len() - 8..]
                    .choose(&mut self.random)
                    .unwrap();
                let commit =
                    json!({"sha": old.sha, "commit": {"committer": {"date": stamp(old.at)}}});
                github.world().merge_bases.insert(sha, commit);
                faults = retold(&old.faults, Truth::OnStaleBase);
                event = "push";
            }
            _ => {}
        }
        if self.random.random_bool(0.35) {
            for (job, own) in self.breakage(Truth::Real, JOBS) {
                let fault = on_top_of(faults.get(&job), own);
                faults.insert(job, fault);
            }
        }
        github.world().pulls.insert(number, fields.clone());
        let run = || Run::of("ci", &fields).with("event", event);
        let mut played = self.play(run(), JOBS, &faults, Some(number));
        if self.random.random_bool(0.15) {
            let labelled = run().with("created_at", stamp(self.now + TimeDelta::minutes(5)));
            played.runs.push(
                labelled
                    .job("test", "skipped")
                    .job("label", "success")
                    .finished(),
            );
        }
        self.pulls.push(Pull {
            fields,
            faults,
            is_pushed: event == "push",
        });
        played
    }

    fn play(&mut self, mut run: Run, jobs: usize, faults: &Faults, pr: Option<i64>) -> Played {
        run = run.with("created_at", stamp(self.now));
        let machines: Vec<usize> = (0..MACHINES)
            .collect::<Vec<_>>()
            .sample(&mut self.random, jobs)
            .copied()
            .collect();
        let mut truths = HashMap::new();
        for (job, machine) in machines.into_iter().enumerate() {
            let name = job_name(job);
            run = match self.what_strikes(job, machine, faults.get(&job), pr) {
                Some(fault) => {
                    truths.insert(name.clone(), fault.truth);
                    run.failing(&name, &fault.error).failed_in(fault.step)
                }
                None => run.job(&name, "success"),
            };
            run = run.job_with("runner_name", format!("machine-{machine}"));
        }
        let gate = if truths.is_empty() {
            "success"
        } else {
            "failure"
        };
        Played {
            runs: vec![run.job("finish", gate).after_the_others().finished()],
            pr,
            truths,
            is_of_current_code: true,
            pull_events: Vec::new(),
        }
    }

    /// What comes first in the job ends it.
    fn what_strikes(
        &mut self,
        job: usize,
        machine: usize,
        in_the_code: Option<&Fault>,
        pr: Option<i64>,
    ) -> Option<Fault> {
        let fault = |truth, error: &str, step| {
            Some(Fault {
                truth,
                error: error.into(),
                step,
            })
        };
        if self.is_outage && self.random.random_bool(0.15) {
            return fault(
                Truth::Outage,
                "curl: (6) Could not resolve host: mirror.example",
                "Fetch",
            );
        }
        let troubles = [
            (&mut self.dependency, job, Truth::Dependency, "Install"),
            (&mut self.bad_machine, machine, Truth::Machine, "Test"),
        ];
        for ((trouble, number, truth, step), first) in troubles.into_iter().zip(FIRST_TO_MEET) {
            if let Some(trouble) = trouble.as_mut().filter(|trouble| trouble.number == number) {
                let truth = if trouble.met < first {
                    Truth::FirstToMeet
                } else {
                    truth
                };
                trouble.met += usize::from(pr.is_some() || step == "Test");
                return fault(truth, &trouble.error, step);
            }
        }
        let flakes = job < FLAKY_JOBS && self.random.random_bool(FLAKE_RATE);
        let flake = || {
            fault(
                Truth::Flake,
                ["[  FAILED  ] Queue.Race (9 ms)", ""][job],
                "Test",
            )
        };
        let mut fault = in_the_code.cloned().or_else(|| flakes.then(flake)?)?;
        if fault.truth == Truth::RealWithoutError && job == 1 && fault.step == "Test" {
            fault.truth = Truth::RealButLikeAnother;
        }
        Some(fault)
    }
}

fn retold(faults: &Faults, truth: Truth) -> Faults {
    faults
        .iter()
        .map(|(job, fault)| {
            (
                *job,
                Fault {
                    truth,
                    ..fault.clone()
                },
            )
        })
        .collect()
}

/// The author's fault in a job that may be broken already.
fn on_top_of(inherited: Option<&Fault>, own: Fault) -> Fault {
    let truth = if own.error.is_empty() {
        Truth::RealWithoutError
    } else {
        Truth::Real
    };
    match inherited {
        // The build fails before the author's test is reached.
        Some(inherited) if inherited.step == "Build" && own.step == "Test" => inherited.clone(),
        // A compiler that says nothing of the author's fault has not got to it.
        Some(inherited) if inherited.step == "Build" && own.error.is_empty() => inherited.clone(),
        Some(inherited) if inherited.step == own.step => Fault {
            truth: if own.error.is_empty() {
                Truth::RealButLikeAnother
            } else {
                truth
            },
            // A test that fails without a word has crashed, which only the exit code shows.
            error: match (inherited.error.as_str(), own.error.as_str()) {
                ("", own) => own.to_owned(),
                (inherited, "") => format!("{inherited}\nmake: *** [Makefile:9: test] Error 139"),
                (inherited, own) => format!("{inherited}\n{own}"),
            },
            step: own.step,
        },
        _ => Fault { truth, ..own },
    }
}
