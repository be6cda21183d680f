//! `matrixlens show` without flags, in a real git checkout.

use crate::support::*;
use serde_json::json;

/// The script has the functions `show` and `commit`, which prints the new commit.
fn run_in(folder: &std::path::Path, script: &str) -> String {
    let prelude = format!(
            "show() {{ {BINARY} show \"$@\" 2>&1; }}
            commit() {{ git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m $1; git rev-parse HEAD; }}"
        );
    let mut shell = command("sh");
    shell
        .args(["-ec", &format!("{prelude}\n{script}")])
        .current_dir(folder);
    let output = shell.env("MATRIXLENS_TOKEN", ADMIN).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    stdout(output)
}

#[tokio::test(flavor = "multi_thread")]
async fn it_finds_the_repository_and_the_branch_s_pull_request_and_remembers_the_server() {
    let (app, folder) = (TestApp::start(Mode::NoGitHub).await, open_dir());
    let shell = |script: &str| run_in(folder.path(), script);
    // The server knows only the repository that this one was forked from.
    let commits = shell(&format!(
        "git init -qb main; git remote add origin git@example.com:me/widgets.git
        git remote add theirs https://example.com/{REPO}; commit a; git checkout -qb topic; commit b"
    ));
    let [main, topic] = commits.lines().collect::<Vec<_>>()[..] else {
        panic!("{commits}")
    };
    for (id, sha, branch, pr, status) in [
        (1, main, "main", None, "passed"),
        (2, topic, "topic", Some(7), "passed"),
        // Other people's forks have branches of the same names.
        (3, "abc3", "topic", Some(8), "failed"),
        (4, "abc4", "main", Some(9), "failed"),
    ] {
        let jobs = json!([{"name": "build", "status": status}]);
        app.upload(json!({"id": id, "sha": sha, "branch": branch, "pr": pr, "fork": id > 2, "finished": true, "jobs": jobs})).await;
    }
    let found = "Found pull request 7 in acme/widgets.";
    has(
        &shell(&format!("show --server {}", app.server.url)),
        &[found, "Ready to merge"],
    );
    has(
        &shell("mkdir below; cd below; show --fail-on new"),
        &[found],
    );
    assert!(!shell("cat .git/config").contains(ADMIN));
    has(&shell("show --pr 8"), &["Not ready to merge"]);

    // An earlier commit's green is shown, and passes no check.
    has(
        &shell("commit c; show"),
        &[&format!("It ran for {}, and you are at", &topic[..7])],
    );
    has(
        &shell("! show --fail-on new"),
        &["as the latest commit of pull request 7"],
    );
    has(&shell("git checkout -q main; show"), &["Found run 1 in"]);
    has(
        &shell("git checkout -qb theirs; ! show"),
        &["no results for the branch theirs"],
    );
    has(
        &shell("git config branch.theirs.merge refs/pull/9/head; show"),
        &["Found pull request 9"],
    );
    has(
        &shell("git branch -M theirs topic; git config --unset-all branch.topic.merge; ! show"),
        &["Give --pr"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_branch_without_a_pull_request_takes_neither_its_base_s_nor_an_excused_workflow_for_its_own()
 {
    let (app, folder) = (TestApp::start(Mode::NoGitHub).await, open_dir());
    let shell = |script: &str| run_in(folder.path(), script);
    let commits = shell(&format!(
        "git init -qb topic; git remote add origin https://example.com/{REPO}; commit a; commit b
        git config matrixlens.server {}",
        app.server.url
    ));
    let (develop, topic) = commits.trim().split_once('\n').unwrap();
    let passed = |name| json!({"name": name, "status": "passed"});
    let failed =
        |name| json!({"name": name, "status": "failed", "error": {"line": "a.c:1:1: error: no"}});
    for (id, workflow, branch, sha, pr, jobs) in [
        (1, "docs", "main", "abc1", None, json!([failed("links")])),
        (
            2,
            "ci",
            "main",
            "abc1",
            None,
            json!([passed("a"), passed("b")]),
        ),
        (
            3,
            "ci",
            "develop",
            develop,
            Some(7),
            json!([passed("a"), passed("b")]),
        ),
        (4, "docs", "topic", topic, None, json!([failed("links")])),
        (
            5,
            "ci",
            "topic",
            topic,
            None,
            json!([failed("a"), passed("b")]),
        ),
    ] {
        let run = json!({"id": id, "workflow": workflow, "branch": branch, "sha": sha, "pr": pr, "finished": true, "jobs": jobs});
        app.upload(run).await;
    }
    assert_eq!(app.report(4).await["clearance"], "clear");
    has(
        &shell("! show --fail-on new"),
        &["Found run 5", "a failure is new or unknown"],
    );
    has(
        &shell("git config branch.topic.merge refs/heads/develop; show"),
        &["Found run 5"],
    );
    has(
        &shell("git reset -q HEAD~; show"),
        &["Found pull request 7"],
    );
}
