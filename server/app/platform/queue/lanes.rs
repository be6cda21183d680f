//! A repository's queues, and how many tasks run at once.

use matrixlens_core::model::{PullNumber, RepoId, RunKey};

/// One of a repository's queues. Each runs one task at a time, and a workers has more slots than a
/// repository has lanes, so none can take them all however much it has to do.
pub enum Lane {
    Digests,
    History,
    Comments(PullNumber),
    Runs(RunKey),
    Logs(RunKey),
    Upkeep,
    /// Writes about incidents, which may be many.
    Issues,
    Alerts,
    /// All repositories share two of these, since thousands may be due at once.
    Polling,
    /// The same.
    Imports,
}

impl Lane {
    /// The most slots that one repository's tasks can take. Its deliveries have a queue too.
    const fn count(workers: Workers) -> usize {
        match workers {
            Workers::Database => 3,
            Workers::Forge => 12,
        }
    }

    pub fn queue_name(self, repo: RepoId) -> String {
        match self {
            Self::Digests => format!("digests {repo}"),
            Self::History => format!("history {repo}"),
            Self::Comments(pr) => format!("comments {repo} {}", pr.0 % 2),
            Self::Runs(key) => format!("runs {repo} {}", key.run.0 % 2),
            Self::Logs(key) => format!("logs {repo} {}", key.run.0 % 2),
            Self::Upkeep => format!("upkeep {repo}"),
            Self::Issues => format!("issues {repo}"),
            Self::Alerts => format!("alerts {repo}"),
            Self::Polling => format!("polling {}", repo.0 % 2),
            Self::Imports => format!("imports {}", repo.0 % 2),
        }
    }
}

/// How many tasks a workers runs at once on each replica.
pub const fn slots(workers: Workers) -> usize {
    let for_the_others = match workers {
        Workers::Database => 1,
        Workers::Forge => 3,
    };
    Lane::count(workers) + for_the_others
}

/// Each has slots of its own, so that waiting for GitHub holds up nothing else.
#[derive(Clone, Copy)]
pub enum Workers {
    Database,
    Forge,
}

impl Workers {
    /// What its tasks are stored under, and the channel that wakes it.
    pub const fn identifier(self) -> &'static str {
        match self {
            Self::Database => "matrixlens",
            Self::Forge => "matrixlens_github",
        }
    }
}
