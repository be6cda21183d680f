//! Ninety days of an invented library's CI, from a fixed seed, with something planted for every
//! page to find.

use super::builders::{fail, job, run};
use super::suite;
use chrono::TimeDelta;
use matrixlens_core::model::{Cache, Document, ErrorKind, Job, PullNumber, Status, Time, Timing};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use std::ops::Range;

pub const NAME: &str = "_demo/generated";
pub const CONFIG: &str = r#"[[projects]]
id = "core"
other_files = true

[[projects]]
id = "algorithms"
paths = ["algorithms/**"]
depends_on = ["core"]

[[projects]]
id = "bindings"
paths = ["bindings/**"]
depends_on = ["algorithms"]

[quarantine]
flaky = true

[[reproduce]]
command = "./ci/run.sh {project} --compiler {compiler} --std {std}"

[[owners]]
name = "@example/algorithms"
tags = { project = "algorithms" }
tests = ["Sort.*", "Scan.*", "Reduce.*"]

[[owners]]
name = "@example/bindings"
tags = { project = "bindings" }
tests = ["Cast.*", "Module.*", "Buffer.*"]

[[owners]]
name = "@example/core"
tags = { project = "core" }
tests = ["Pool.*", "Span.*", "Merge.*"]

[prices]
linux-cpu8 = 0.016
linux-gpu = 0.07
windows-cpu8 = 0.032
"#;

const DAYS: i64 = 90;
/// From this day on, clang builds of `algorithms` take longer.
const SLOW_FROM: i64 = 68;
/// From this day on, the tests run under `exec --quarantine`.
const QUARANTINE_FROM: i64 = 80;
const COLD_ON_WINDOWS: Range<i64> = 40..50;
/// `main` is broken for one compiler in the last days, and was so once before.
const BROKEN_ON_MAIN: [Range<i64>; 2] = [71..74, 87..90];

struct Project {
    name: &'static str,
    /// The duration of the build with a warm cache.
    warm_s: f64,
}

const PROJECTS: [Project; 3] = [
    Project {
        name: "core",
        warm_s: 300.0,
    },
    Project {
        name: "algorithms",
        warm_s: 620.0,
    },
    Project {
        name: "bindings",
        warm_s: 180.0,
    },
];
const COMPILERS: [&str; 6] = [
    "gcc-11", "gcc-12", "gcc-14", "clang-17", "clang-19", "msvc-19",
];
const CHANGES: [&str; 8] = [
    "Vectorise the prefix scan",
    "Drop the old allocator",
    "Add a radix sort for pairs",
    "Use spans in the public headers",
    "Fix overflow in reduce",
    "Split the dispatch header",
    "Speed up small merges",
    "Support half precision",
];

/// The pull requests from this day on are still open, and `main` gets other commits.
const FIRST_UNMERGED: i64 = 84;
const UPKEEP: [&str; 5] = [
    "Update the changelog",
    "Narrow integers in casts",
    "Pin the toolchain image",
    "Explain the build options",
    "Raise the version",
];

/// A fault that breaks the build of the jobs with these tags.
struct Fault {
    tags: &'static [(&'static str, &'static str)],
    error: &'static str,
}
const FAULTS: [Fault; 6] = [
    Fault {
        tags: &[("compiler", "msvc-19"), ("std", "17")],
        error: "core/span.h(41): error C2039: 'span': is not a member of 'std'",
    },
    Fault {
        tags: &[("project", "algorithms"), ("compiler", "gcc-11")],
        error: "algorithms/scan.h:88:14: error: 'lane_id' was not declared in this scope",
    },
    Fault {
        tags: &[("std", "17")],
        error: "core/traits.h:12:1: error: 'concept' does not name a type",
    },
    Fault {
        tags: &[("project", "bindings")],
        error: "module.cpp:(.text+0x4f): undefined reference to `reduce(half const*)'",
    },
    Fault {
        tags: &[("compiler", "clang-19")],
        error: "core/merge.h:203:9: error: unused variable 'tail' [-Werror,-Wunused-variable]",
    },
    Fault {
        tags: &[("project", "core"), ("compiler", "gcc-14"), ("std", "20")],
        error: "core/pool.h:57:5: error: static assertion failed: over-aligned",
    },
];
const MAIN_FAULT: Fault = Fault {
    tags: &[("project", "bindings"), ("compiler", "gcc-12")],
    error: "bindings/cast.h:19:3: error: no matching function for call to 'narrow(long)'",
};

pub fn history(now: Time) -> Vec<Document> {
    let mut random = ChaCha8Rng::seed_from_u64(2591);
    let mut documents = Vec::new();
    let mut merged = "Start the library".to_owned();
    for day in 0..DAYS {
        let morning = now - TimeDelta::days(DAYS - day) + TimeDelta::hours(12);
        let pr = PullNumber(100 + day as i32);
        let title = *CHANGES.choose(&mut random).unwrap_or(&CHANGES[0]);
        let fault = if day == DAYS - 1 {
            FAULTS.first()
        } else {
            let fault = FAULTS.choose(&mut random);
            if random.random_bool(0.5) { fault } else { None }
        };
        let mut push = |hours: i64, title: &str, pr: Option<PullNumber>, fault: Option<&Fault>| {
            let at = morning + TimeDelta::hours(hours);
            let mut document = run(
                &(1000 + documents.len()).to_string(),
                title,
                pr,
                at,
                jobs(&mut random, day, at, fault),
            );
            document.run.attempt = document.jobs.iter().filter_map(|job| job.attempt).max();
            document
                .jobs
                .iter_mut()
                .for_each(|job| job.attempt = Some(job.attempt()));
            document.run.changed_files = pr.map(|pr| {
                vec![
                    ["algorithms/scan.h", "core/span.h", "bindings/module.cpp"][pr.0 as usize % 3]
                        .to_owned(),
                ]
            });
            documents.push(document);
        };
        push(0, &merged, None, None);
        merged = if day < FIRST_UNMERGED {
            format!("{title} (#{pr})")
        } else {
            UPKEEP[day as usize % UPKEEP.len()].to_owned()
        };
        push(3, title, Some(pr), fault);
        if fault.is_some() && day < DAYS - 1 {
            push(6, title, Some(pr), None);
        }
    }
    documents
}

/// What all builds of one run have in common.
struct Conditions<'a> {
    day: i64,
    at: Time,
    usual_misses: f64,
    faults: Vec<&'a Fault>,
}

fn jobs(random: &mut ChaCha8Rng, day: i64, at: Time, fault: Option<&Fault>) -> Vec<Job> {
    let usual_misses = if random.random_bool(0.08) {
        random.random_range(0.4..1.0)
    } else {
        random.random_range(0.04..0.1)
    };
    let is_main_broken = BROKEN_ON_MAIN.iter().any(|days| days.contains(&day));
    let faults = fault
        .into_iter()
        .chain(is_main_broken.then_some(&MAIN_FAULT))
        .collect();
    let conditions = Conditions {
        day,
        at,
        usual_misses,
        faults,
    };
    let mut jobs = Vec::new();
    for project in &PROJECTS {
        for compiler in COMPILERS {
            for std in ["17", "20"] {
                let mut build = build(random, &conditions, project, compiler, std);
                break_if_due(random, &mut build, &conditions.faults, project.name);
                if std == "20" && ["gcc-14", "clang-19"].contains(&compiler) {
                    jobs.extend(tests(random, &build, project.name, compiler, day));
                }
                jobs.push(build);
            }
        }
    }
    jobs
}

fn build(
    random: &mut ChaCha8Rng,
    conditions: &Conditions,
    project: &Project,
    compiler: &str,
    std: &str,
) -> Job {
    let Conditions {
        day,
        at,
        usual_misses,
        ..
    } = *conditions;
    let Project {
        name: project,
        warm_s,
    } = *project;
    let on_windows = compiler.starts_with("msvc");
    let misses = if on_windows && COLD_ON_WINDOWS.contains(&day) {
        0.97
    } else {
        usual_misses
    };
    let has_slowed = day >= SLOW_FROM && project == "algorithms" && compiler.starts_with("clang");
    let growth = if has_slowed { 1.45 } else { 1.0 };
    let slowness = if on_windows { 1.3 } else { 1.0 };
    let build_s =
        warm_s * (1.0 + 4.0 * misses) * growth * random.random_range(0.95..1.05) * slowness;
    let runner = if on_windows {
        "windows-cpu8"
    } else {
        "linux-cpu8"
    };
    let install_s = if on_windows { 170.0 } else { 40.0 };

    let name = format!("{project} / build ({compiler}, C++{std})");
    let tags = [
        ("project", project),
        ("compiler", compiler),
        ("std", std),
        ("stage", "build"),
        ("runner", runner),
    ];
    let steps = [
        ("Checkout", 14.0),
        ("Install the toolchain", install_s),
        ("Build", build_s),
    ];
    let target = |file: &str, share: f64| {
        Timing::new(format!("{project}/{file}.cpp.o"), (build_s * share).round())
    };
    Job {
        cache: Some(Cache {
            hits: (900.0 * (1.0 - misses)) as u64,
            misses: (900.0 * misses) as u64,
        }),
        targets: vec![
            target("sort", 0.22 / growth),
            target("scan", 0.15 / growth + 1.0 - 1.0 / growth),
            target("reduce", 0.08 / growth),
        ],
        ..job(&name, &tags, at, random.random_range(4.0..90.0), &steps)
    }
}

fn break_if_due(random: &mut ChaCha8Rng, build: &mut Job, faults: &[&Fault], project: &str) {
    let hits = |fault: &&&Fault| {
        fault
            .tags
            .iter()
            .all(|(tag, value)| build.tags.get(tag) == Some(value))
    };
    if let Some(Fault { error, .. }) = faults.iter().find(hits) {
        let excerpt = format!(
            "[212/900] Building CXX object {project}/scan.cpp.o\n\
             FAILED: {project}/scan.cpp.o\n\
             {error}\n\
             ninja: build stopped: subcommand failed."
        );
        fail(build, error, Some(excerpt), ErrorKind::Code);
    } else if random.random_bool(0.002) {
        let line = "curl: (6) Could not resolve host: cache.example.com";
        fail(build, line, None, ErrorKind::Infrastructure);
    }
}

/// The test job that follows a build, with its first attempt too if that flaked.
fn tests(
    random: &mut ChaCha8Rng,
    build: &Job,
    project: &str,
    compiler: &str,
    day: i64,
) -> Vec<Job> {
    let tags = [
        ("project", project),
        ("compiler", compiler),
        ("std", "20"),
        ("stage", "test"),
        ("runner", "linux-gpu"),
    ];
    let mut attempt = |at: Option<Time>| {
        let steps = [
            ("Download the build", 30.0),
            ("Test", 240.0 * random.random_range(0.95..1.05)),
        ];
        job(
            &format!("{project} / test ({compiler})"),
            &tags,
            at.unwrap_or_default() + TimeDelta::seconds(2),
            random.random_range(20.0..420.0),
            &steps,
        )
    };
    let mut first = attempt(build.completed_at);
    first.tests = Some(Box::new(suite::passed(project, day)));
    let retry = Job {
        attempt: Some(2),
        tests: first.tests.clone(),
        ..attempt(first.completed_at.map(|end| end + TimeDelta::minutes(10)))
    };
    if !build.passed() {
        return vec![Job {
            name: first.name,
            tags: first.tags,
            status: Some(Status::Skipped),
            ..Job::default()
        }];
    }
    let (test, chance) = suite::flaky_test(project);
    if !random.random_bool(chance) {
        return vec![first];
    }
    fail(
        &mut first,
        &format!("[  FAILED  ] {test} (5003 ms)"),
        None,
        ErrorKind::Code,
    );
    first.tests = Some(Box::new(suite::failed(project, day, test)));
    if day >= QUARANTINE_FROM {
        first.status = Some(Status::Passed);
        first.quarantined = true;
        return vec![first];
    }
    vec![first, retry]
}
