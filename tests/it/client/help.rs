//! What `--help` says. Scripts are written against it, so it changes only on purpose.

use std::process::Command;

/// The help of a command, followed by that of each command below it.
fn help_pages(words: &[&str]) -> Vec<(String, String)> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_matrixlens"));
    let output = command
        .env_clear()
        .args(words)
        .arg("--help")
        .output()
        .unwrap();
    assert!(output.status.success(), "{words:?}");
    let help = String::from_utf8(output.stdout).unwrap();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let mut pages = vec![(words.join(" "), help.clone())];
    for name in names.filter(|name| *name != "help") {
        pages.extend(help_pages(&[words, &[name]].concat()));
    }
    pages
}

#[test]
fn the_help_of_every_command_changes_only_on_purpose() {
    let page = |(words, help)| format!("$ matrixlens {words} --help\n{help}");
    let pages: Vec<String> = help_pages(&[]).into_iter().map(page).collect();
    insta::assert_snapshot!(pages.join("\n"));
}
