//! `matrixlens plan`: the part of a matrix to run, and the rest.

use crate::ci::CiEnvironment;
use crate::connection::{Client, Connection};
use crate::io::{self, variable};
use crate::output;
use crate::run_flags::RunFlags;
use anyhow::{Context, Result, anyhow, ensure};
use matrixlens_core::formats::matrix::{self, Entry};
use matrixlens_core::model::{Budget, Plan, PlanRequest, limits, text};
use reqwest::Method;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The whole run waits for this step.
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Args {
    /// JSON: a list of jobs, or a matrix with axes, `include` and `exclude`. `-` is standard input
    #[arg(value_name = "MATRIX.json")]
    matrix: PathBuf,
    /// The share of the runner time to spend [default: 0.2]
    #[arg(long, value_name = "SHARE")]
    budget: Option<Budget>,
    /// The changed paths, one on each line [default: those that the server knows]
    #[arg(long, value_name = "FILE")]
    changed_files: Option<PathBuf>,
    /// Fail if the server gives no plan, and don't run the whole matrix instead
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args) -> Result<()> {
    let bytes = io::read(&args.matrix, limits::PLAN_BYTES)?;
    let entries = matrix::read(&text::decode(&bytes))
        .map_err(|why| anyhow!("{}: {why}", args.matrix.display()))?;
    let changed_files = args.changed_files.as_deref().map(paths_in).transpose()?;
    let strict = args.strict;
    let asked = tokio::time::timeout(TIMEOUT, ask(args, &entries, changed_files)).await;
    let plan = match asked.unwrap_or_else(|_| Err(anyhow!("the server did not answer in time"))) {
        Ok(plan) => plan,
        Err(error) if strict => return Err(error),
        Err(error) => {
            output::warn(&error);
            Plan::whole(entries.len(), &format!("there is no plan, since {error}"))
        }
    };

    let [run, skip] = [&plan.run, &plan.skip].map(|positions| {
        let listed: Vec<&str> = positions.iter().map(|&at| &*entries[at].json).collect();
        format!("[{}]", listed.join(","))
    });
    if let Some(path) = variable("GITHUB_OUTPUT") {
        write_outputs(&path, &plan, &run, &skip).with_context(|| format!("cannot write {path}"))?;
    }
    let reason = serde_json::Value::from(plan.reason);
    output::print_json(&format!(
        r#"{{"run":{run},"skip":{skip},"reason":{reason}}}"#
    ))
}

fn paths_in(file: &Path) -> Result<Vec<String>> {
    let bytes = io::read(file, limits::PLAN_BYTES)?;
    let text = text::decode(&bytes);
    // git puts a path with unusual characters in quotes.
    let paths = text.lines().map(|line| line.trim().trim_matches('"'));
    Ok(paths
        .filter(|path| !path.is_empty())
        .map(str::to_owned)
        .collect())
}

async fn ask(args: Args, entries: &[Entry], changed_files: Option<Vec<String>>) -> Result<Plan> {
    let run = args.run.resolve_without_id(&CiEnvironment::read())?;
    let request = PlanRequest {
        workflow: run.workflow,
        pr: run.pr,
        budget: args.budget,
        changed_files,
        jobs: entries.iter().map(|entry| entry.job.clone()).collect(),
        run_id: Some(run.id).filter(|id| !id.is_empty()),
        branch: run.branch,
        event: run.event,
    };
    let client = Client::connect_if_able(args.connection, TIMEOUT).await?;
    let path = format!("/repos/{}/plan", run.repo);
    let json = serde_json::to_vec(&request)?;
    let plan: Plan = client.call(Method::POST, &path, Some(json)).await?;
    let mut positions = [&plan.run[..], &plan.skip[..]].concat();
    positions.sort_unstable();
    ensure!(
        !plan.run.is_empty() && positions.into_iter().eq(0..entries.len()),
        "the server's answer is for another matrix"
    );
    Ok(plan)
}

/// Writes step outputs. GitHub Actions refuses an empty matrix, so then `skip` is empty text.
fn write_outputs(path: &str, plan: &Plan, run: &str, skip: &str) -> std::io::Result<()> {
    let mut file = std::fs::File::options()
        .append(true)
        .create(true)
        .open(path)?;
    writeln!(file, r#"run={{"include":{run}}}"#)?;
    if plan.skip.is_empty() {
        writeln!(file, "skip=")?;
    } else {
        writeln!(file, r#"skip={{"include":{skip}}}"#)?;
    }
    writeln!(
        file,
        "run-count={}\nskip-count={}",
        plan.run.len(),
        plan.skip.len()
    )?;
    writeln!(file, "reason={}", plan.reason.replace(['\r', '\n'], " "))
}
