//! The commands in CI systems other than GitHub's, with the variables that each one documents.

use crate::support::*;
use serde_json::{Value, json};

const GITLAB: &str = "GITLAB_CI=true
CI_PROJECT_PATH=acme/tools/widgets
CI_PIPELINE_ID=9001
CI_PIPELINE_IID=12
CI_PIPELINE_SOURCE=merge_request_event
CI_PIPELINE_URL=https://gitlab.example.com/acme/tools/widgets/-/pipelines/9001
CI_COMMIT_SHA=the-merge
CI_COMMIT_REF_NAME=topic
CI_MERGE_REQUEST_ID=5555
CI_MERGE_REQUEST_IID=7
CI_MERGE_REQUEST_SOURCE_BRANCH_NAME=topic
CI_MERGE_REQUEST_SOURCE_BRANCH_SHA=the-head
CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main
CI_MERGE_REQUEST_TARGET_BRANCH_SHA=the-base
CI_JOB_ID=31
CI_JOB_NAME=build: [linux, gcc]
CI_JOB_STATUS=failed
CI_JOB_URL=https://gitlab.example.com/acme/tools/widgets/-/jobs/31
CI_RUNNER_DESCRIPTION=box-3";

const BUILDKITE: &str = "BUILDKITE=true
BUILDKITE_REPO=git@github.com:acme/widgets.git
BUILDKITE_BUILD_ID=4735ba57-80d0-46e2-8fa0-b28223a86586
BUILDKITE_BUILD_NUMBER=12
BUILDKITE_BUILD_URL=https://buildkite.com/acme/ci/builds/12
BUILDKITE_PIPELINE_SLUG=ci
BUILDKITE_COMMIT=the-head
BUILDKITE_BRANCH=topic
BUILDKITE_PULL_REQUEST=7
BUILDKITE_PULL_REQUEST_BASE_BRANCH=main
BUILDKITE_PULL_REQUEST_REPO=https://github.com/someone/widgets.git
BUILDKITE_RETRY_COUNT=1
BUILDKITE_JOB_ID=e44f9784
BUILDKITE_LABEL=test
BUILDKITE_PARALLEL_JOB=0
BUILDKITE_PARALLEL_JOB_COUNT=4
BUILDKITE_AGENT_NAME=box-3";

const JENKINS: &str = "JENKINS_URL=https://ci.example.com/
JOB_NAME=tools/widgets/PR-7
BUILD_ID=12
BUILD_NUMBER=12
BUILD_URL=https://ci.example.com/job/tools/job/widgets/job/PR-7/12/
BRANCH_NAME=PR-7
CHANGE_ID=7
CHANGE_BRANCH=topic
CHANGE_TARGET=main
GIT_URL=https://github.com/acme/widgets.git
GIT_COMMIT=the-head
STAGE_NAME=build
NODE_NAME=box-3";

const CIRCLECI: &str = "CIRCLECI=true
CIRCLE_PROJECT_USERNAME=acme
CIRCLE_PROJECT_REPONAME=widgets
CIRCLE_WORKFLOW_ID=b1f2
CIRCLE_WORKFLOW_JOB_ID=c3d4
CIRCLE_BUILD_NUM=812
CIRCLE_BUILD_URL=https://circleci.com/gh/acme/widgets/812
CIRCLE_SHA1=the-head
CIRCLE_BRANCH=topic
CIRCLE_PULL_REQUEST=https://github.com/acme/widgets/pull/7
CIRCLE_JOB=test
CIRCLE_NODE_INDEX=1
CIRCLE_NODE_TOTAL=2";

const AZURE: &str = "TF_BUILD=True
BUILD_REPOSITORY_NAME=acme/widgets
BUILD_BUILDID=1764
BUILD_DEFINITIONNAME=ci
BUILD_REASON=PullRequest
BUILD_SOURCEVERSION=the-merge
BUILD_SOURCEBRANCH=refs/pull/7/merge
SYSTEM_COLLECTIONURI=https://dev.azure.com/acme/
SYSTEM_TEAMPROJECT=Our Tools
SYSTEM_PULLREQUEST_PULLREQUESTID=987654321
SYSTEM_PULLREQUEST_PULLREQUESTNUMBER=7
SYSTEM_PULLREQUEST_SOURCECOMMITID=the-head
SYSTEM_PULLREQUEST_SOURCEBRANCH=refs/heads/topic
SYSTEM_PULLREQUEST_TARGETBRANCH=refs/heads/main
SYSTEM_STAGENAME=__default
SYSTEM_JOBDISPLAYNAME=build linux
SYSTEM_JOBID=12f1170f
SYSTEM_JOBATTEMPT=2
AGENT_MACHINENAME=box-3
AGENT_JOBSTATUS=Succeeded";

/// `variables` has one on each line, and a later one wins.
fn in_ci(variables: &str, args: &str) -> std::process::Output {
    let variables: Vec<_> = variables
        .lines()
        .filter_map(|line| line.split_once('='))
        .collect();
    cli(&args.split(' ').collect::<Vec<_>>(), &variables, b"")
}

fn document(variables: &str, flags: &str) -> Value {
    serde_json::from_str(&stdout(in_ci(
        variables,
        format!("report --output - {flags}").trim_end(),
    )))
    .unwrap()
}

#[track_caller]
fn assert_detects(variables: &str, run: Value, job: Value) {
    let found = document(variables, "");
    assert_eq!(
        [&found["sha"], &found["branch"], &found["pr"]],
        [&json!("the-head"), &json!("topic"), &json!(7)]
    );
    for (found, expected) in [(&found, run), (&found["jobs"][0], job)] {
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&found[field], value, "{field}");
        }
    }
}

#[test]
fn gitlab() {
    assert_detects(
        GITLAB,
        json!({"repo": "acme/tools--widgets", "id": "9001", "base_branch": "main", "base_sha": "the-base"}),
        json!({
            "name": "build: [linux, gcc]", "status": "failed", "runner_name": "box-3",
            "url": "https://gitlab.example.com/acme/tools/widgets/-/jobs/31",
        }),
    );
}

#[test]
fn gitlab_s_branch_pipeline_belongs_to_the_branch_s_open_merge_requests() {
    let branch = "GITLAB_CI=true\nCI_PROJECT_PATH=acme/widgets\nCI_PIPELINE_ID=1\nCI_JOB_NAME=a
CI_PIPELINE_SOURCE=push\nCI_DEFAULT_BRANCH=main\nCI_COMMIT_BRANCH=topic\nCI_COMMIT_SHA=the-head
CI_OPEN_MERGE_REQUESTS=upstream/widgets!3,acme/widgets!7,acme/widgets!9";
    assert_detects(
        branch,
        json!({"repo": REPO, "other_prs": [9], "event": "push"}),
        json!({}),
    );
    // A request to merge one of these into another branch must not cost them their baseline.
    for lasting in ["CI_COMMIT_BRANCH=main", "CI_COMMIT_REF_PROTECTED=true"] {
        assert_eq!(
            document(&format!("{branch}\n{lasting}"), "")["pr"],
            Value::Null
        );
    }
}

#[test]
fn gitlab_s_pipeline_for_a_pull_request_at_github_belongs_to_that_repository() {
    let external = "GITLAB_CI=true\nCI_PROJECT_PATH=mirrors/w\nCI_PIPELINE_ID=1\nCI_JOB_NAME=a
CI_COMMIT_SHA=the-head\nCI_EXTERNAL_PULL_REQUEST_IID=7
CI_EXTERNAL_PULL_REQUEST_TARGET_REPOSITORY=acme/widgets
CI_EXTERNAL_PULL_REQUEST_SOURCE_REPOSITORY=acme/widgets
CI_EXTERNAL_PULL_REQUEST_SOURCE_BRANCH_NAME=topic";
    assert_detects(
        external,
        json!({"repo": REPO, "fork": false, "tests_head": true}),
        json!({}),
    );
}

#[test]
fn buildkite() {
    assert_detects(
        BUILDKITE,
        json!({
            "repo": REPO, "id": "4735ba57-80d0-46e2-8fa0-b28223a86586", "attempt": 2, "workflow": "ci",
            "base_branch": "main", "fork": true,
        }),
        json!({"name": "test 1/4", "url": "https://buildkite.com/acme/ci/builds/12#e44f9784", "runner_name": "box-3"}),
    );
    assert_eq!(
        document(&format!("{BUILDKITE}\nBUILDKITE_PULL_REQUEST=false"), "")["pr"],
        Value::Null
    );
}

#[test]
fn jenkins() {
    assert_detects(
        JENKINS,
        json!({"repo": REPO, "id": "tools:widgets:PR-7:12", "workflow": "tools/widgets", "base_branch": "main"}),
        json!({"name": "build", "runner_name": "box-3"}),
    );
    let on_main = format!(
        "{JENKINS}\nJOB_NAME=tools/widgets/main\nBRANCH_NAME=main\nCHANGE_ID=\nCHANGE_BRANCH="
    );
    let on_main = document(&on_main, "--tag os=linux");
    assert_eq!(
        [
            &on_main["id"],
            &on_main["workflow"],
            &on_main["branch"],
            &on_main["jobs"][0]["name"]
        ],
        [
            "tools:widgets:main:12",
            "tools/widgets",
            "main",
            "build (linux)"
        ]
    );
}

#[test]
fn circleci() {
    assert_detects(
        CIRCLECI,
        json!({"repo": REPO, "id": "b1f2", "fork": false}),
        json!({"name": "test 2/2", "id": "c3d4-1", "url": "https://circleci.com/gh/acme/widgets/812"}),
    );
}

#[test]
fn azure() {
    assert_detects(
        AZURE,
        json!({
            "repo": REPO, "id": "1764", "attempt": 2, "workflow": "ci", "base_branch": "main",
            "url": "https://dev.azure.com/acme/Our%20Tools/_build/results?buildId=1764",
        }),
        json!({"name": "build linux", "status": "passed", "runner_name": "box-3"}),
    );
    assert_eq!(
        document(&format!("{AZURE}\nBUILD_REPOSITORY_NAME=widgets"), "")["repo"],
        "Our-Tools/widgets"
    );
}

#[test]
fn flags_win() {
    let flags = "--repo a/b --run 1 --pr 8 --name mine --status 0 --allow-failure --job-url https://a.example/1 \
                 --started-at 1767225600 --completed-at 2026-01-01T01:05:00+01:00 --machine box-9";
    let found = document(GITLAB, flags);
    assert_eq!(
        [&found["repo"], &found["id"], &found["pr"]],
        [&json!("a/b"), &json!("1"), &json!(8)]
    );
    let job = &found["jobs"][0];
    assert_eq!(
        [
            "name",
            "status",
            "url",
            "runner_name",
            "started_at",
            "completed_at"
        ]
        .map(|field| &job[field]),
        [
            "mine",
            "passed",
            "https://a.example/1",
            "box-9",
            "2026-01-01T00:00:00Z",
            "2026-01-01T00:05:00Z"
        ]
    );
    assert_eq!(job["allow_failure"], true);
    assert_ne!(
        job["id"],
        document(GITLAB, "--name another")["jobs"][0]["id"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_is_retried_after_the_end_replaces_its_failure_and_leaves_the_run_finished() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let server = format!(
        "MATRIXLENS_URL={}\nMATRIXLENS_TOKEN={ADMIN}",
        app.server.url
    );
    for (system, first, again) in [
        (GITLAB, "CI_JOB_ID=31", "CI_JOB_ID=40"),
        (
            BUILDKITE,
            "BUILDKITE_RETRY_COUNT=0",
            "BUILDKITE_JOB_ID=another",
        ),
    ] {
        let [first, again] = [first, again].map(|own| format!("{system}\n{server}\n{own}"));
        stdout(in_ci(&first, "report --status 2"));
        stdout(in_ci(&first, "finish --status failed"));
        has(
            &stderr_of_failure(in_ci(&first, "show --fail-on new")),
            &["new or unknown"],
        );
        for _sent_twice in 0..2 {
            stdout(in_ci(&again, "report --status 0"));
        }
        has(
            &stdout(in_ci(&again, "show --fail-on any")),
            &["CI finished", "1 job passed only on a retry"],
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_nobody_finishes_is_closed_as_incomplete() {
    let app = TestApp::start(Mode::NoGitHub).await;
    let passed = json!({"name": "a", "status": "passed"});
    app.upload(json!({"id": 1, "pr": 7, "jobs": [passed]}))
        .await;
    app.upload(json!({"id": 2, "jobs": [passed, {"name": "b", "status": "running"}]}))
        .await;
    app.upload(json!({"id": 3, "jobs": [passed]})).await;
    app.sql("update runs set changed_at = now() - interval '25 hours' where external_id <> '3'")
        .await;
    let _sweeps_at_its_start = Server::start(app.serve(&[]));
    until("the sweep", async || {
        app.count("runs where finished").await == 2
    })
    .await;
    assert_eq!(app.report(1).await["clearance"], "incomplete");
    has(
        &app.text(&format!("{R}/pulls/7/report?format=md")).await,
        &["### ⬜ CI is incomplete"],
    );
    assert_eq!(app.report(2).await["totals"]["cancelled"], 1);
    assert_eq!(app.report(3).await["clearance"], "pending");

    app.upload(json!({"id": 1, "finished": true})).await;
    assert_eq!(app.report(1).await["clearance"], "clear");
}
