//! Works out the default branch from runs, where nobody has named it.

/// The default branch that we assume while the runs suggest no other.
pub const ASSUMED: &str = "main";
const USUAL_NAMES: [&str; 5] = ["master", "trunk", "default", "develop", "devel"];
/// One run on one branch may be somebody's trial.
const MIN_COMMITS: i64 = 2;

/// How a repository's runs use one branch.
#[derive(Default)]
pub struct BranchUse {
    pub name: String,
    /// Commits that were tested for the branch itself.
    pub own_commits: i64,
    pub pulls_into: i64,
    pub pulls_from: i64,
    pub scheduled_runs: i64,
}

/// Whether a change of the default branch from one of these names to the other may be a renaming.
pub fn is_usual_name(branch: &str) -> bool {
    branch == ASSUMED || USUAL_NAMES.contains(&branch)
}

/// Guesses the default branch. `None` if the runs don't show it.
pub fn guess(branches: &[BranchUse]) -> Option<&str> {
    let most = |count: fn(&BranchUse) -> i64| {
        branches
            .iter()
            .filter(|branch| count(branch) > 0)
            .max_by_key(|branch| count(branch))
    };
    let tested: Vec<&BranchUse> = branches
        .iter()
        .filter(|branch| branch.own_commits > 0)
        .collect();
    let usual = USUAL_NAMES
        .iter()
        .find_map(|name| tested.iter().copied().find(|branch| branch.name == *name));
    let only = match tested[..] {
        [only] if only.own_commits >= MIN_COMMITS && only.pulls_from == 0 => Some(only),
        _ => None,
    };
    let most_merged_into = most(|branch| branch.pulls_into - branch.pulls_from);
    let branch = most_merged_into
        .filter(|branch| branch.own_commits > 0)
        .or(usual)
        .or(most_merged_into);
    branch
        .or(most(|branch| branch.scheduled_runs))
        .or(only)
        .map(|branch| branch.name.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn branch(name: &str, own_commits: i64, pulls_into: i64) -> BranchUse {
        BranchUse {
            name: name.into(),
            own_commits,
            pulls_into,
            ..BranchUse::default()
        }
    }

    #[test]
    fn it_is_where_pull_requests_go_else_the_one_with_a_usual_name_else_the_only_one() {
        assert_eq!(
            guess(&[branch("master", 9, 1), branch("next", 2, 5)]),
            Some("next")
        );
        assert_eq!(
            guess(&[branch("master", 1, 0), branch("topic", 5, 0)]),
            Some("master")
        );
        assert_eq!(guess(&[branch("stable", 2, 0)]), Some("stable"));
        assert_eq!(guess(&[branch("trial", 1, 0)]), None);
        assert_eq!(guess(&[branch("red", 5, 0), branch("blue", 5, 0)]), None);
    }
}
