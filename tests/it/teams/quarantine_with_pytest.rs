//! Quarantine under `exec` and `report`, with the real pytest.

use super::*;
use std::cell::Cell;

/// Variables say which tests fail, and how.
const SUITE: &str = r#"
import os, signal
def test_a_first(): pass
def test_b_race(): assert "RACE" not in os.environ, "the second thread came first"
def test_c_sum(): assert "BUG" not in os.environ, "1 + 1 is not 2"
def test_d_last():
    if "CRASH" in os.environ: os.kill(os.getpid(), signal.SIGSEGV)
"#;
const PYTEST: &str = "pytest -q -p no:cacheprovider --junitxml=report.xml";
const RACE: &str = "test_suite.test_b_race";

struct Ci {
    app: TestApp,
    last_run: Cell<i64>,
}

struct Ended {
    code: i32,
    said: String,
}

impl Ci {
    async fn start() -> Self {
        let app = TestApp::start(Mode::Token).await;
        app.file("test_suite.py", SUITE);
        app.configure("").await;
        Self {
            app,
            last_run: Cell::new(0),
        }
    }

    fn client(&self, name: &str, pr: &str, rest: &[&str]) -> Ended {
        let run = self.last_run.get().to_string();
        let branch = if pr.is_empty() {
            "main".to_owned()
        } else {
            format!("change-{pr}")
        };
        let mut client = command(BINARY);
        client.args([
            name,
            "--repo",
            REPO,
            "--workflow",
            "ci",
            "--run",
            &run,
            "--sha",
            &format!("c{run}"),
            "--branch",
            &branch,
            "--pr",
            pr,
        ]);
        client
            .args(rest)
            .current_dir(&self.app.files)
            .env("MATRIXLENS_URL", &self.app.server.url)
            .env("MATRIXLENS_TOKEN", ADMIN);
        let output = tokio::task::block_in_place(|| client.output().unwrap());
        Ended {
            code: output.status.code().unwrap(),
            said: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// One run of one job. `pr` is empty on the default branch.
    fn exec(&self, pr: &str, script: &str, flags: &[&str]) -> Ended {
        self.last_run.set(self.last_run.get() + 1);
        if let Ok(number) = pr.parse() {
            self.app
                .github
                .push(number, &format!("c{}", self.last_run.get()));
        }
        let own = ["--name", "unit", "--tests", "report.xml", "--quarantine"];
        let ended = self.client(
            "exec",
            pr,
            &[&own, flags, &["--", "sh", "-c", script]].concat(),
        );
        self.client("finish", pr, &[]);
        ended
    }

    fn pytest(&self, pr: &str, variables: &str) -> Ended {
        self.exec(pr, &format!("{variables} {PYTEST}"), &[])
    }

    async fn race(&self) -> Value {
        self.app.items("tests?q=race").await.remove(0)
    }

    async fn mark(&self) {
        let new = json!({"test": RACE, "issue": "https://example.com/1"});
        assert_eq!(self.app.send(Method::POST, "known", new).await.0, 200);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flaky_test_enters_lets_builds_pass_hides_nothing_else_and_leaves_once_it_is_mended() {
    let ci = Ci::start().await;
    let app = &ci.app;
    app.configure("[quarantine]\nflaky = true").await;
    for variables in ["", "RACE=1", "", "RACE=1"] {
        assert_eq!(
            ci.pytest("", variables).code,
            i32::from(!variables.is_empty())
        );
        assert_eq!(ci.race().await["quarantined"], false);
    }
    ci.pytest("", "");

    let let_pass = ci.pytest("7", "RACE=1");
    assert_eq!(let_pass.code, 0, "{}", let_pass.said);
    has(
        &let_pass.said,
        &["quarantine lets 1 failed test pass", RACE],
    );
    app.hurry().await;
    has(
        &app.github.only_comment(7),
        &[
            "not from this change",
            "Quarantine let 1 job pass",
            RACE,
            "Ready to merge",
        ],
    );
    let race = ci.race().await;
    assert_eq!(
        json!([race["quarantined"], race["failures"], race["results"]]),
        json!([true, 3, 6])
    );
    let entry = app.items("known").await.remove(0);
    assert_eq!(
        json!([
            entry["test"],
            entry["saved"]["runs"],
            entry["automatic"]["failures"]
        ]),
        json!([RACE, 1, 2])
    );
    assert!(entry["saved"]["hours"].as_f64() > Some(0.0));

    let with_a_bug = ci.pytest("8", "RACE=1 BUG=1");
    assert_eq!(with_a_bug.code, 1);
    has(
        &with_a_bug.said,
        &["test_suite.test_c_sum is not in quarantine"],
    );

    let needed = ci.race().await["recovery"]["needed"].as_u64().unwrap();
    for _ in 1..needed {
        ci.pytest("", "");
    }
    assert_eq!(ci.race().await["quarantined"], true);
    ci.pytest("", "");
    app.hurry().await;
    assert_eq!(app.count("known_issues where until is not null").await, 1);
    has(
        &app.text(&format!("/r/{REPO}/known")).await,
        &["it has recovered"],
    );
    assert_eq!(ci.pytest("9", "RACE=1").code, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_exit_status_stays_unless_the_failures_are_whole() {
    let ci = Ci::start().await;
    ci.pytest("", "");
    ci.mark().await;
    let race = format!("RACE=1 {PYTEST}");
    for (script, flags, code, why) in [
        (race.clone(), &[][..], 0, "lets 1 failed test pass"),
        // The report of that run is still there.
        ("exit 3".to_owned(), &[], 3, "is from an earlier command"),
        (format!("CRASH=1 {race}"), &[], 139, "stands for a crash"),
        (format!("{race}; kill -TERM $$"), &[], 143, ""),
        (
            format!("{race} -x"),
            &[],
            1,
            "only 2 tests ran where at least 4 usually do",
        ),
        (
            format!("{race}; echo 'a.c:3:1: error: no member named x'; exit 2"),
            &[],
            2,
            "belongs to no test",
        ),
        (
            format!("{PYTEST}; exit 4"),
            &[],
            4,
            "no test report has a failed test",
        ),
        (
            format!("{race}; truncate -s -20 report.xml; exit 1"),
            &[],
            1,
            "cannot be read",
        ),
        (
            race.clone(),
            &["--tests", "second.xml"],
            1,
            "wrote no report that matches second.xml",
        ),
        (
            race.clone(),
            &["--server", "http://127.0.0.1:1"],
            1,
            "cannot reach",
        ),
    ] {
        let ended = ci.exec("7", &script, flags);
        assert_eq!(ended.code, code, "{script}: {}", ended.said);
        has(&ended.said, &[why]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn report_decides_for_a_command_that_has_already_run() {
    let ci = Ci::start().await;
    ci.mark().await;
    for (variables, status, code) in [
        ("", "passed", 0),
        ("RACE=1", "1", 0),
        ("RACE=1", "139", 1),
        // With `continue-on-error`, the job's status does not show that a step has failed.
        ("RACE=1", "success", 0),
        ("BUG=1", "success", 1),
        ("CRASH=1", "success", 1),
    ] {
        ci.last_run.set(ci.last_run.get() + 1);
        let script = format!("rm -f report.xml; {variables} {PYTEST}");
        command("sh")
            .args(["-c", &script])
            .current_dir(&ci.app.files)
            .output()
            .unwrap();
        let ended = ci.client(
            "report",
            "7",
            &[
                "--name",
                "unit",
                "--tests",
                "report.xml",
                "--quarantine",
                "--status",
                status,
            ],
        );
        assert_eq!(ended.code, code, "{variables} {status}: {}", ended.said);
    }
}
