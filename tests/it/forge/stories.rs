//! The stories that every forge must pass, with real commits and a real compiler. Each runs against
//! the fake GitHub and against a real Gitea.

use crate::support::forges::on_gitea::OnGitea;
use crate::support::forges::on_github::OnGitHub;
use crate::support::forges::{Forge, Visibility, Workflow};
use crate::support::{R, has, scenario::verdicts, until};
use serde_json::json;

macro_rules! on_both_forges {
    ($($story:ident),* $(,)?) => {
        mod on_github {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $story() {
                super::$story::<super::OnGitHub>().await
            })*
        }
        mod on_gitea {
            $(#[tokio::test(flavor = "multi_thread")]
            #[cfg_attr(not(feature = "gitea-tests"), ignore = "needs Gitea")]
            async fn $story() {
                super::$story::<super::OnGitea>().await
            })*
        }
    };
}

on_both_forges!(
    a_broken_pull_request_cannot_merge_until_it_is_fixed,
    a_broken_main_gets_an_issue_and_excuses_only_those_built_on_it,
    probes_find_the_commit_among_eight_that_never_ran,
    a_fork_waits_for_approval_and_changes_neither_main_nor_the_config,
    a_private_repository_is_hidden,
    a_limited_repository_is_hidden,
    a_run_of_sixty_jobs_is_caught_up_on_after_the_server_was_down,
    a_rerun_blocks_the_merge_until_it_passes_and_each_attempt_keeps_its_error,
);

pub const SOURCE: &str = "src/widget.c";
pub const GOOD: &str = "int widget_size(void) { return 4; }\n";
/// C89 has no declarations in a loop's head.
pub const NEEDS_C99: &str = "int widget_size(void) {\n    int size = 0;\n    for (int i = 0; i < 4; i++) size++;\n    return size;\n}\n";
pub const BROKEN: &str = "int widget_size(void) { return missing_size; }\n";

pub fn compiling() -> Workflow {
    Workflow {
        matrix: vec![
            ("std", vec!["c89".into(), "c17".into()]),
            ("opt", vec!["O0".into(), "O2".into()]),
        ],
        script:
            "cc -std=${{ matrix.std }} -${{ matrix.opt }} -pedantic-errors -fsyntax-only src/*.c"
                .into(),
    }
}

/// A project whose first commit has passed on `main`.
pub async fn green_project<F: Forge>(workflow: Workflow, config: &str) -> F {
    let mut forge = F::start(workflow).await;
    forge
        .push_first(
            config,
            &[(SOURCE, GOOD), (".github/CODEOWNERS", "/src/ @alice\n")],
        )
        .await;
    let run = forge.run_jobs().await;
    assert_eq!(forge.report(run).await["totals"]["failed"], 0);
    forge
}

async fn a_broken_pull_request_cannot_merge_until_it_is_fixed<F: Forge>() {
    let mut forge: F = green_project(compiling(), "").await;
    forge
        .push(
            "loop",
            "Count the parts of a widget",
            &[(SOURCE, NEEDS_C99)],
        )
        .await;
    let pull = forge.open_pull("loop").await;
    assert!(!forge.merge(pull).await);
    let run = forge.run_jobs().await;
    let broken = forge.until_said(pull, "failure", "src/widget.c:3").await;
    has(&broken.body, &["2 of 4", "c89"]);
    let report = forge.report(run).await;
    assert_eq!(report["problems"][0]["verdict"], "new");
    assert_eq!(
        forge.app().get(&format!("{R}/runs/{run}")).await["changed_files"],
        json!([SOURCE])
    );
    assert!(!forge.merge(pull).await);

    forge
        .push(
            "loop",
            "Keep to C89",
            &[(SOURCE, "int widget_size(void) { return 2 + 2; }\n")],
        )
        .await;
    forge.run_jobs().await;
    let fixed = forge.until_said(pull, "success", "all 4 jobs passed").await;
    assert_eq!(fixed.id, broken.id);
    assert!(!fixed.body.contains("src/widget.c:3"));
    assert!(forge.merge(pull).await);
    assert_eq!(
        forge.app().get("/api/v1/status").await["failed_tasks"],
        json!([])
    );
    assert_eq!(
        forge.app().get("/api/v1/repos").await["items"][0]["forge"],
        F::NAME
    );
}

async fn a_broken_main_gets_an_issue_and_excuses_only_those_built_on_it<F: Forge>() {
    let mut forge: F = green_project(compiling(), "[alerts]\nissues = true").await;
    let culprit = forge
        .push("main", "Take the size from the header", &[(SOURCE, BROKEN)])
        .await;
    forge.run_jobs().await;
    forge
        .push("main", "Explain widgets", &[("README.md", "Widgets.")])
        .await;
    forge.run_jobs().await;
    let names_the_commit = async |forge: &F| {
        forge
            .issues()
            .await
            .iter()
            .any(|issue| issue["body"].to_string().contains(&culprit[..7]))
    };
    forge
        .until("an issue names the commit", names_the_commit)
        .await;
    let issue = forge.issues().await.remove(0);
    has(
        issue["body"].as_str().unwrap(),
        &["missing_size", "Take the size from the header", "@alice"],
    );

    forge
        .push(
            "docs",
            "Explain more",
            &[("README.md", "Widgets have a size.")],
        )
        .await;
    let pull = forge.open_pull("docs").await;
    let run = forge.run_jobs().await;
    let comment = forge.until_said(pull, "success", "missing_size").await;
    has(&comment.body, &["not from this change"]);
    assert_eq!(forge.report(run).await["problems"][0]["verdict"], "known");

    forge
        .push(
            "docs",
            "Add a part",
            &[("src/part.c", "int part(void) { return missing_part; }\n")],
        )
        .await;
    forge.run_jobs().await;
    forge.until_said(pull, "failure", "missing_part").await;
    assert!(!forge.merge(pull).await);

    forge.push("main", "Mend the size", &[(SOURCE, GOOD)]).await;
    forge.run_jobs().await;
    forge
        .until("the issue closes", async |forge| {
            forge.issues().await[0]["state"] == "closed"
        })
        .await;
    assert_eq!(forge.issues().await.len(), 1);
}

/// Takes the standard from a name such as `build (c89, O0)`.
const RUN_JOB: &str = "case $1 in *c89*) std=c89 ;; *c17*) std=c17 ;; *) exit 2 ;; esac
cc -std=$std -pedantic-errors -fsyntax-only src/*.c";

/// The sixth breaks C89, and came with this pull request. A ninth starts a run. Gives the sixth.
async fn push_eight_that_never_run(forge: &mut impl Forge, pull: i64) -> String {
    let mut culprit = String::new();
    for number in 1..=8 {
        // Every commit touches the failing file, so that no clue helps.
        let source = format!(
            "{}/* {number} */\n",
            if number < 6 { GOOD } else { NEEDS_C99 }
        );
        let title = if number == 6 {
            format!("Count the parts (#{pull})")
        } else {
            format!("Change {number}")
        };
        let sha = forge
            .push(
                "main",
                &format!("{title}\n\n[skip ci]"),
                &[(SOURCE, &source)],
            )
            .await;
        if number == 6 {
            culprit = sha;
        }
    }
    forge
        .push("main", "The nightly build", &[("NIGHTLY", "")])
        .await;
    culprit
}

async fn probes_find_the_commit_among_eight_that_never_ran<F: Forge>() {
    let config = "alerts.issues = true\nprobes.workflow = 'probe.yml'";
    let mut forge: F = green_project(compiling(), config).await;
    forge
        .push("main", "Let one job be run", &[("ci/run-job.sh", RUN_JOB)])
        .await;
    forge.run_jobs().await;
    forge
        .push("loop", "Explain the parts", &[("README.md", "Parts.")])
        .await;
    let pull = forge.open_pull("loop").await;
    forge.run_jobs().await;
    forge.until_said(pull, "success", "all 4 jobs passed").await;

    let culprit = push_eight_that_never_run(&mut forge, pull).await;
    forge.run_jobs().await;
    let says_what_is_missing = async |forge: &F| {
        let status = forge.app().get("/api/v1/status").await;
        status["troubles"]
            .to_string()
            .contains("no workflow probe.yml. Add it")
    };
    forge
        .until("the missing workflow is shown", says_what_is_missing)
        .await;
    forge.add_probe_workflow().await;
    forge.lose_replies();
    forge.app().admin(&["status", "--retry"]);

    let (mut started, mut incident) = (0, json!(null));
    until("the cause is told", async || {
        started = forge.run_probes().await;
        incident = forge
            .app()
            .items("incidents")
            .await
            .pop()
            .unwrap_or_default();
        let issue = forge.issues().await.pop().unwrap_or_default();
        issue["body"].to_string().contains("Cause: ") && forge.our_comments(pull).await.len() > 1
    })
    .await;
    assert_eq!(
        incident["cause"],
        json!({"sha": culprit, "title": format!("Count the parts (#{pull})"), "author": "alice", "pr": pull})
    );
    assert_eq!(forge.run_probes().await, started);
    let probes = incident["probes"].as_array().unwrap();
    assert!(
        started <= 5 && probes.len() == started,
        "{started} {probes:#?}"
    );
    let comments = forge.our_comments(pull).await;
    assert_eq!((comments.len(), forge.issues().await.len()), (2, 1));
    has(
        &comments[1].body,
        &[
            "broke `main`",
            &culprit[..7],
            "src/widget.c:3",
            "failed alike",
            "passed",
        ],
    );
    assert_eq!(forge.app().items("incidents").await.len(), 1);
    let status = forge.app().get("/api/v1/status").await;
    assert_eq!(status["failed_tasks"], json!([]));
    assert!(!status["troubles"].to_string().contains("probes"));
}

async fn a_fork_waits_for_approval_and_changes_neither_main_nor_the_config<F: Forge>() {
    let mut forge: F = green_project(compiling(), "").await;
    let silence = "comment.mode = 'off'\ncheck.blocking = false";
    let files = [
        (SOURCE, BROKEN),
        (".github/matrixlens.toml", silence),
        (".gitea/matrixlens.toml", silence),
    ];
    let pull = forge.open_pull_from_fork(&files).await;
    let waiting = "runs where is_fork and info->>'awaits_approval' = 'true'";
    forge
        .until("the run waits for approval", async |forge| {
            forge.app().count(waiting).await > 0
        })
        .await;
    assert!(!forge.merge(pull).await);

    forge.approve_run().await;
    let run = forge.run_jobs().await;
    forge.until_said(pull, "failure", "missing_size").await;
    let run = &forge.report(run).await["run"];
    assert_eq!(
        [&run["fork"], &run["pr"], &run["branch"]],
        [&json!(true), &json!(pull), &json!("main")]
    );
    assert!(!forge.merge(pull).await);
    // The fork's branch is called `main` too.
    assert_eq!(
        forge
            .app()
            .count("runs where is_baseline and pr is not null")
            .await,
        0
    );
    assert!(forge.app().items("incidents").await.is_empty());
}

async fn a_private_repository_is_hidden<F: Forge>() {
    is_hidden_and_still_served::<F>(Visibility::Private).await;
}

async fn a_limited_repository_is_hidden<F: Forge>() {
    is_hidden_and_still_served::<F>(Visibility::Limited).await;
}

/// No event says that the visibility has changed.
async fn is_hidden_and_still_served<F: Forge>(visibility: Visibility) {
    let mut forge: F = green_project(compiling(), "").await;
    let pages = ["/r/acme/widgets".to_owned(), format!("{R}/runs")];
    for page in &pages {
        assert_eq!(forge.app().status(page, None).await, 200);
    }
    forge.hide(visibility).await;
    forge
        .push("secret", "Change the size", &[(SOURCE, BROKEN)])
        .await;
    let pull = forge.open_pull("secret").await;
    forge.run_jobs().await;
    forge.until_said(pull, "failure", "missing_size").await;
    for page in &pages {
        assert_eq!(forge.app().status(page, None).await, 404);
    }
}

async fn a_run_of_sixty_jobs_is_caught_up_on_after_the_server_was_down<F: Forge>() {
    let workflow = Workflow {
        matrix: vec![("width", (1..=60).map(|width| width.to_string()).collect())],
        script: "cc -DWIDTH=${{ matrix.width }} -fsyntax-only src/*.c".into(),
    };
    let mut forge: F = green_project(workflow, "").await;
    forge.stop_server();
    let narrow = "#if WIDTH > 58\n#error the widget is too wide\n#endif\nint width;\n";
    forge
        .push("narrow", "Save space", &[(SOURCE, narrow)])
        .await;
    let pull = forge.open_pull("narrow").await;
    for number in 0..55 {
        forge.add_comment(pull, &format!("Remark {number}")).await;
    }
    let run = forge.run_jobs().await;
    forge.start_server().await;

    let comment = forge
        .until_said(pull, "failure", "the widget is too wide")
        .await;
    has(&comment.body, &["2 of 60"]);
    let report = forge.report(run).await;
    assert_eq!(
        verdicts(&report),
        [
            "build (59): new, passes_on_base",
            "build (60): new, passes_on_base"
        ]
    );
    assert!(!forge.merge(pull).await);
}

/// One job of two fails, each time with another error, until its third attempt.
pub fn passing_at_the_third_try() -> Workflow {
    Workflow {
        matrix: vec![("part", vec!["steady".into(), "shaky".into()])],
        script: "test ${{ matrix.part }} = steady || cc -DATTEMPT=$GITHUB_RUN_ATTEMPT -fsyntax-only src/*.c".into(),
    }
}

pub const SHAKY: &str = "#if ATTEMPT == 1\n#error first trouble\n#elif ATTEMPT == 2\n#error second trouble\n#endif\nint part;\n";

async fn a_rerun_blocks_the_merge_until_it_passes_and_each_attempt_keeps_its_error<F: Forge>() {
    let mut forge: F = green_project(passing_at_the_third_try(), "").await;
    forge.push("shaky", "Add a part", &[(SOURCE, SHAKY)]).await;
    let pull = forge.open_pull("shaky").await;
    let run = forge.run_jobs().await;
    forge.until_said(pull, "failure", "first trouble").await;
    for (state, text) in [("failure", "second trouble"), ("success", "passed")] {
        forge.rerun_failed_jobs().await;
        forge
            .until("the check runs again", async |forge| {
                forge.check(pull).await == "pending"
            })
            .await;
        assert!(!forge.merge(pull).await);
        forge.run_jobs().await;
        forge.until_said(pull, state, text).await;
    }
    assert_eq!(forge.report(run).await["totals"]["passed"], 2);
    has(
        &forge.app().text(&format!("{R}/runs/{run}")).await,
        &["first trouble", "second trouble"],
    );
    assert!(forge.merge(pull).await);
}
