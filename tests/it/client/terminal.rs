//! The report for a terminal.

use crate::client::published::path;
use crate::support::{terminal::in_terminal, *};
use serde_json::json;

const REPRODUCE: &str = "[[reproduce]]
command = '.devcontainer/launch.sh --docker --cuda {ctk} --host {cxx} -- ./ci/build_{project}.sh -std {std}'";

#[test]
fn a_real_run_fits_a_narrow_terminal_and_a_wide_one() {
    let folder = open_dir();
    let config = folder.path().join("config.toml");
    std::fs::write(&config, REPRODUCE).unwrap();
    for (columns, style) in [(80, "brief"), (160, "brief"), (40, "full")] {
        let mut summarize = command(BINARY);
        summarize.args([
            "summarize",
            &path("demo/cccl-2591-1.json"),
            "--style",
            style,
            "--config",
        ]);
        summarize
            .arg(&config)
            .envs([("TERM", "xterm-256color"), ("NO_COLOR", "1")]);
        let printed = in_terminal(summarize, columns);
        assert_eq!(
            printed
                .lines()
                .find(|line| line.chars().count() > columns.into()),
            None
        );
        let beginning = Vec::from_iter(printed.lines().take(50)).join("\n");
        insta::assert_snapshot!(format!("{columns}_columns"), beginning);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_terminal_gets_colour_and_links_and_a_pipe_gets_neither() {
    let app = TestApp::start(Mode::NoGitHub).await;
    app.configure("[[reproduce]]\ncommand = 'make CXX={cxx}'")
        .await;
    let excerpt =
        "src/a.cpp:3:9: error: 'x' was not declared\n    3 |  return x;\n      |         ^";
    let error = json!({"line": excerpt.lines().next(), "excerpt": excerpt});
    let tests = json!({"failed": 1, "failures": [{"name": "sums\u{1b}[2J", "message": "expected 2, got 3"}]});
    for (id, mut build) in [
        (1, json!({"status": "passed"})),
        (2, json!({"status": "failed", "error": error})),
    ] {
        build["name"] = "build".into();
        build["tags"] = json!({"cxx": "g++ 12"});
        build["url"] = "https://ci.example.com/jobs/1".into();
        let jobs = json!([build, {"name": "test", "status": "failed", "tests": tests}]);
        let (branch, pr) = if id == 1 {
            ("main", None)
        } else {
            ("topic", Some(7))
        };
        app.upload(json!({"id": id, "sha": format!("c{id}"), "branch": branch, "pr": pr, "finished": true, "jobs": jobs})).await;
    }
    let show = || {
        let mut show = command(BINARY);
        show.args([
            "show",
            "--repo",
            REPO,
            "--pr",
            "7",
            "--server",
            &app.server.url,
            "--token",
            ADMIN,
        ]);
        show.env("TERM", "xterm-256color");
        show
    };
    let visible = |text: String| {
        text.replace(&app.server.url, "SERVER")
            .replace(&app.github.url, "GITHUB")
            .replace('\x1b', "␛")
    };
    insta::assert_snapshot!("in_colour", visible(in_terminal(show(), 80)));
    let piped = stdout(show().args(["--format", "text"]).output().unwrap());
    insta::assert_snapshot!("in_a_pipe", visible(piped));
    has(&stdout(show().output().unwrap()), &["### "]);
}

#[test]
fn a_long_command_of_several_lines_arrives_whole_in_markdown() {
    use pulldown_cmark::{Event, Parser, Tag};
    let folder = open_dir();
    let config = folder.path().join("config.toml");
    // As an editor on Windows saves it.
    std::fs::write(
        &config,
        "\u{feff}[[reproduce]]\r\ncommand = '''\r\ncd build\r\n  make {x}\r\n'''",
    )
    .unwrap();
    let value = format!("@all <b> {}", "x".repeat(400));
    let run = json!({"repo": REPO, "id": 1, "jobs": [{"name": "a", "status": "failed", "tags": {"x": value}}]});
    let args = [
        "summarize",
        "-",
        "--style",
        "brief",
        "--config",
        config.to_str().unwrap(),
    ];
    let markdown = stdout(cli(&args, &[], run.to_string().as_bytes()));
    let events = Parser::new(&markdown)
        .skip_while(|event| !matches!(event, Event::Start(Tag::CodeBlock(_))));
    let code = events.skip(1).map_while(|event| match event {
        Event::Text(text) => Some(text.to_string()),
        _ => None,
    });
    assert_eq!(
        code.collect::<String>(),
        format!("cd build\n  make '{value}'\n")
    );
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let complete = |line: &str| {
        let script = format!(
            "source <({BINARY} completions bash); COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _matrixlens matrixlens ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        stdout(command("bash").args(["-c", &script]).output().unwrap())
    };
    assert_eq!(complete("matrixlens re"), "report repo\n");
    assert_eq!(complete("matrixlens show --fa"), "--fail-on\n");
    assert_eq!(complete("matrixlens show --format t"), "text\n");
}
