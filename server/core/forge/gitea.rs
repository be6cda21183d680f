//! Gitea's words for events and workflows, and its place for the config.

use crate::model::{limits, text};

pub const CONFIG_PATH: &str = ".gitea/matrixlens.toml";

/// The name by which a workflow asks for this event. Gitea's runs have finer names, so that two
/// pushes to one pull request would otherwise look like runs of different kinds.
pub fn workflow_event(event: &str) -> &str {
    match event {
        "pull_request_comment" => "issue_comment",
        "issue_assign" | "issue_label" | "issue_milestone" => "issues",
        "wiki" => "gollum",
        "pull_request_review_approved" | "pull_request_review_rejected" => "pull_request_review",
        "pull_request_sync"
        | "pull_request_assign"
        | "pull_request_label"
        | "pull_request_milestone"
        | "pull_request_review_request" => "pull_request",
        other => other,
    }
}

/// The `name` at the top level of a workflow's file, if it is written on one line.
pub fn workflow_name_in(source: &str) -> Option<String> {
    let value = source
        .lines()
        .find_map(|line| line.strip_prefix("name:"))?
        .trim();
    let name = match value.chars().next()? {
        quote @ ('"' | '\'') => value.split(quote).nth(1)?,
        '|' | '>' | '#' => return None,
        _ => value.split(" #").next()?.trim_end(),
    };
    (!name.is_empty()).then(|| text::clip(&text::without_nul(name.to_owned()), limits::ID_BYTES))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::Trigger;

    #[test]
    fn a_workflows_name_is_read_without_its_quotes_or_its_comment() {
        for source in [
            "name: C++ CI",
            "on: push\r\nname:  'C++ CI' # ours\r\n",
            "name: C++ CI # ours",
        ] {
            assert_eq!(workflow_name_in(source).unwrap(), "C++ CI");
        }
        assert_eq!(workflow_name_in("jobs:\n  build:\n    name: Build"), None);
    }

    #[test]
    fn only_a_push_or_a_schedule_says_how_a_branch_is() {
        let trigger = |event| Trigger::of(workflow_event(event));
        assert_eq!(workflow_event("pull_request_sync"), "pull_request");
        assert_eq!(trigger("pull_request_comment"), Trigger::Indirect);
        assert_eq!(trigger("issue_label"), Trigger::Chore);
        assert_eq!(trigger("wiki"), Trigger::Chore);
        assert!(trigger("schedule").tests_its_branch());
    }
}
