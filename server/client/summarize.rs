use crate::io;
use crate::output;
use crate::terminal::{self, Format};
use anyhow::{Context, Result};
use matrixlens_core::forge::github::listing;
use matrixlens_core::model::{Config, Document, Parsed, Style, limits};
use matrixlens_core::render::{self, briefing::Briefing};
use matrixlens_core::report::{CommitSummary, History, Matrix, Report};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// A run document, or the output of GitHub's list-jobs API. `-` reads standard input
    #[arg(value_name = "RUN.json")]
    file: PathBuf,
    /// The repository config
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The report's style [default: brief for text, else the config's]
    #[arg(long, ignore_case = true)]
    style: Option<Style>,
    /// Text, Markdown or JSON [default: text in a terminal, else md]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
}

pub fn run(args: &Args) -> Result<()> {
    let config = args
        .config
        .as_deref()
        .map_or_else(|| Ok(Config::default()), io::read_config)?;
    let report = Report::build(
        &Matrix::new(read_run(&args.file)?, &config),
        &config,
        &History::default(),
    );
    match args.format.unwrap_or_else(Format::for_stdout) {
        Format::Text => {
            let style = args.style.unwrap_or(Style::Brief);
            terminal::print(&Briefing::of(&CommitSummary::of(&[&report]), style, None))
        }
        Format::Json => output::print_json(&serde_json::to_string_pretty(&render::with_reasons(
            report,
        ))?),
        Format::Md => output::print(&render::markdown(
            &report,
            args.style.unwrap_or(config.comment.style),
            None,
            render::SUMMARY_BYTES,
        )),
    }
}

/// A run document, or GitHub's list of a run's jobs.
pub(super) fn read_run(file: &Path) -> Result<Document> {
    let bytes = io::read(file, limits::DOCUMENT_BYTES)?;
    let parsed =
        Document::parse(&bytes).or_else(|error| listing::read(&bytes).unwrap_or(Err(error)));
    let Parsed { document, warnings } = parsed.with_context(|| file.display().to_string())?;
    warnings.iter().for_each(output::warn);
    Ok(document.merged()?)
}
