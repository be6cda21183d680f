//! A repository's queues, and how many tasks run at once.

use matrixlens_core::model::{PullNumber, RepoId, RunKey};

/// One of a repository's queues, which runs one task at a time. There are more slots than a
/// repository has lanes, so no repository can take every slot.
pub enum Lane {
    Digests,
    History,
    Comments(PullNumber),
    Runs(RunKey),
    Logs(RunKey),
    Upkeep,
    /// Work for incidents and probes, which may be much.
    Issues,
    Alerts,
    /// All repositories share two of these lanes, since thousands may be due at once.
    Polling,
    /// Shared by all repositories, like `Polling`.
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

/// How many tasks a group of workers runs at once on each replica.
pub const fn slots(workers: Workers) -> usize {
    let for_the_others = match workers {
        Workers::Database => 1,
        Workers::Forge => 3,
    };
    Lane::count(workers) + for_the_others
}

/// Each group has its own slots, so that waiting for the forge holds up no other work.
#[derive(Clone, Copy)]
pub enum Workers {
    Database,
    Forge,
}

impl Workers {
    /// The name under which the group's tasks are stored, and the channel that wakes the group.
    pub const fn identifier(self) -> &'static str {
        match self {
            Self::Database => "matrixlens",
            Self::Forge => "matrixlens_github",
        }
    }
}
