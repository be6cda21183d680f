//! Three real slowdowns, reconstructed from what their projects published. Each has a run `before`
//! and one `after` its fix.

use super::builders::{job, run};
use chrono::TimeDelta;
use matrixlens_core::model::{Cache, Document, Job, PullNumber, Time, Timing};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

/// Two Windows jobs took over 50 and over 40 minutes, 13 of them to install CUDA, and all others
/// under 25. Building one architecture on pull requests brought CI to about 12 minutes.
pub fn llama(now: Time) -> Vec<Document> {
    let stage = |id: &str, title: &str, hours_ago: i64, builds: [Build; 5]| {
        let at = now - TimeDelta::hours(hours_ago);
        let unchanged = [
            Build::new("ubuntu-vulkan", 1.0, 8.0),
            Build::new("windows-vulkan", 1.5, 8.0),
            Build::new("macos-metal", 0.5, 6.0),
            Build::new("windows-cpu", 0.5, 6.5),
            Build::new("ubuntu-cpu", 0.5, 4.0),
        ];
        let jobs = builds.iter().chain(&unchanged).map(|build| build.job(at));
        run(id, title, Some(PullNumber(1)), at, jobs.collect())
    };
    let before = [
        Build::new("windows-cuda (12.4)", 13.0, 39.0),
        Build::new("windows-cuda (11.7)", 13.0, 28.5),
        Build::new("ubuntu-cuda", 1.0, 22.0),
        Build::new("windows-hip", 4.0, 17.0),
        Build::new("ubuntu-hip", 2.0, 16.0),
    ];
    let after = [
        Build::new("windows-cuda (12.4)", 3.0, 8.5),
        Build::new("windows-cuda (11.7)", 3.0, 7.0),
        Build::new("ubuntu-cuda", 1.0, 8.0),
        Build::new("windows-hip", 4.0, 7.0),
        Build::new("ubuntu-hip", 2.0, 7.0),
    ];
    vec![
        stage(
            "before",
            "Reconstruction: every CUDA architecture",
            6,
            before,
        ),
        stage(
            "after",
            "Reconstruction: one architecture on pull requests",
            3,
            after,
        ),
    ]
}

/// One of llama.cpp's jobs.
struct Build {
    /// The name starts with the operating system and the backend.
    name: &'static str,
    install_minutes: f64,
    build_minutes: f64,
}

impl Build {
    fn new(name: &'static str, install_minutes: f64, build_minutes: f64) -> Self {
        Self {
            name,
            install_minutes,
            build_minutes,
        }
    }

    fn job(&self, at: Time) -> Job {
        let mut words = self.name.split(['-', ' ']);
        let os = words.next().unwrap_or_default();
        let backend = words.next().unwrap_or_default();
        let install = if backend == "cuda" {
            "Install CUDA"
        } else {
            "Install dependencies"
        };
        let steps = [
            ("Checkout", 20.0),
            (install, 60.0 * self.install_minutes),
            ("Build", 60.0 * self.build_minutes),
        ];
        let runner = format!("{os}-latest");
        job(
            self.name,
            &[("os", os), ("backend", backend), ("runner", &runner)],
            at,
            8.0,
            &steps,
        )
    }
}

/// A few libclc targets took about 13 minutes each in a debug build. With release tools, a rebuild
/// went from 10:08 to 1:24.
pub fn llvm(now: Time) -> Vec<Document> {
    let stage = |id: &str, title: &str, at: Time, libclc_s: f64, rebuild_s: f64| {
        let build = |name: &str, kind: &str, seconds: f64, libclc_s: f64| {
            let libclc = [
                ("amdgcn--amdhsa", 1.0),
                ("nvptx64--nvidiacl", 0.98),
                ("native_cpu", 0.96),
            ];
            let libclc = libclc.map(|(target, share)| {
                Timing::new(
                    format!("libclc/libspirv-{target}.bc"),
                    (libclc_s * share).round(),
                )
            });
            let others = [("bin/clang", 44.0), ("lib/libsycl.so", 21.0)]
                .map(|(target, seconds)| Timing::new(target, seconds));
            let tags = [
                ("build_type", kind),
                ("scope", name),
                ("runner", "linux-large"),
            ];
            Job {
                targets: [&libclc[..], &others].concat(),
                ..job(
                    &format!("{name} ({kind})"),
                    &tags,
                    at,
                    5.0,
                    &[("Build", seconds)],
                )
            }
        };
        let jobs = vec![
            build("full build", "Debug", 420.0 + libclc_s, libclc_s),
            build("full build", "Release", 470.0, 60.0),
            build("rebuild", "Debug", rebuild_s, rebuild_s - 14.0),
            build("rebuild", "Release", 75.0, 60.0),
        ];
        run(id, title, Some(PullNumber(1)), at, jobs)
    };
    let ago = |hours| now - TimeDelta::hours(hours);
    vec![
        stage(
            "before",
            "Reconstruction: libclc built with debug tools",
            ago(6),
            780.0,
            608.0,
        ),
        stage(
            "after",
            "Reconstruction: libclc built with release tools",
            ago(3),
            70.0,
            84.0,
        ),
    ]
}

/// Build time grew for the gfx11xx architectures only.
pub fn rccl(now: Time) -> Vec<Document> {
    let architectures = [
        "gfx906", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1101", "gfx1102",
        "gfx1200", "gfx1201",
    ];
    let mut random = ChaCha8Rng::seed_from_u64(1100);
    let mut of = |number: i64| {
        let at = now - TimeDelta::hours(12 * (26 - number));
        let (id, title, pr) = match number {
            20 => (
                "before".to_owned(),
                "Reconstruction: the commit that slowed gfx11xx",
                None,
            ),
            25 => (
                "after".to_owned(),
                "Reconstruction: the fix",
                Some(PullNumber(1)),
            ),
            _ => (
                number.to_string(),
                "Reconstruction: an ordinary commit",
                None,
            ),
        };
        let jobs = architectures
            .iter()
            .flat_map(|sm| ["Debug", "Release"].map(|kind| (sm, kind)))
            .map(|(sm, kind)| {
                let growth = if sm.starts_with("gfx11") && (20..25).contains(&number) {
                    1.36
                } else {
                    1.0
                };
                let steps = [
                    ("Checkout", 25.0),
                    ("Install ROCm", 110.0),
                    ("Build", 1100.0 * growth * random.random_range(0.96..1.04)),
                ];
                let job = job(
                    &format!("build ({sm}, {kind})"),
                    &[("sm", sm), ("build_type", kind), ("runner", "linux-cpu32")],
                    at,
                    12.0,
                    &steps,
                );
                Job {
                    cache: Some(Cache {
                        hits: 120,
                        misses: 280,
                    }),
                    ..job
                }
            });
        run(&id, title, pr, at, jobs.collect())
    };
    (0..26).map(&mut of).collect()
}
