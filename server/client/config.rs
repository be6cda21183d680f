//! `matrixlens config check`.

use crate::io;
use crate::output;
use crate::summarize::read_run;
use anyhow::Result;
use matrixlens_core::model::ConfigPreview;
use matrixlens_core::model::text::without_controls;
use matrixlens_core::render::words::count;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a config, and show the tags that it gives and the rules that match nothing
    Check {
        /// [default: matrixlens.toml in .gitea or .github]
        file: Option<PathBuf>,
        /// A run document, or the output of GitHub's list-jobs API. `-` reads standard input
        #[arg(long, value_name = "RUN.json")]
        run: Option<PathBuf>,
    },
}

pub fn run(Command::Check { file, run }: &Command) -> Result<()> {
    let file = file.as_deref().unwrap_or(io::config_in_checkout());
    let config = io::read_config(file)?;
    let mut lines = vec![format!("{} is valid.", file.display())];
    let Some(run) = run else {
        lines.push("With --run RUN.json, this shows the tags that it gives.".to_owned());
        return output::print(&lines.join("\n"));
    };
    let preview = ConfigPreview::of(&config, read_run(run)?.jobs);
    lines.push(format!("The tags of {}:", count(preview.jobs.len(), "job")));
    for job in &preview.jobs {
        let tags = if job.tags.is_empty() {
            "no tags".to_owned()
        } else {
            job.tags.spelled()
        };
        lines.push(format!("  {}: {tags}", job.name));
    }
    if preview.ignored > 0 {
        lines.push(format!(
            "It ignores {}.",
            count(preview.ignored, "more job")
        ));
    }
    lines.extend(
        preview
            .idle_rules
            .iter()
            .map(|rule| format!("warning: {rule}")),
    );
    let lines: Vec<String> = lines.iter().map(|line| without_controls(line)).collect();
    output::print(&lines.join("\n"))
}
