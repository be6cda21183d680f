//! The pull request, run or commit that a search may name, beside the failures that it finds.

use crate::access::extractors::Readable;
use crate::database::Result;
use crate::pages::{Cell, Page, Params};
use crate::repos::Repo;
use crate::{State, http, pulls, runs};
use axum::response::Redirect;
use matrixlens_core::model::{PullNumber, RunId};
use matrixlens_core::render::words;
use matrixlens_core::wire::{pull_path, run_path};
use sqlx::PgPool;

const MIN_DIGITS_OF_A_COMMIT: usize = 7;

/// The search field of every page leads here. Text that can mean only one thing leads to that.
pub async fn search(app: State, page: Page, Readable(repo): Readable) -> http::Result<Redirect> {
    let typed = page.params.get("for").unwrap_or_default().trim();
    // A bare number may as well be an exit code.
    let is_a_number = typed.bytes().all(|byte| byte.is_ascii_digit());
    let failures = Params::default()
        .with("q", typed)
        .after(&format!("/r/{}/failures", repo.name));
    Ok(match &named_by(&app.pool, &repo, typed).await?[..] {
        [
            Cell {
                href: Some(only), ..
            },
        ] if !is_a_number => Redirect::to(only),
        _ => Redirect::to(&failures),
    })
}

pub async fn named_by(pool: &PgPool, repo: &Repo, typed: &str) -> Result<Vec<Cell>> {
    let typed = typed.trim();
    let mut links = Vec::new();
    if let Ok(number) = PullNumber::typed(typed)
        && !pulls::pull_runs(pool, repo, number).await?.is_empty()
    {
        links.push(Cell::new(format!("Pull request #{number}")).to(pull_path(&repo.name, number)));
    }
    let id = RunId::from(typed);
    if runs::find(pool, repo.id, &id).await?.is_some() {
        links.push(Cell::new(format!("Run {id}")).to(run_path(&repo.name, &id)));
    }
    if typed.len() >= MIN_DIGITS_OF_A_COMMIT && typed.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        let query = sqlx::query!(
            r#"select external_id as "id: RunId", coalesce(info->>'workflow', 'Run') as "workflow!" from runs
               where repo_id = $1 and sha between $2 and $2 || 'z' and starts_with(sha, $2) and not ignored
               order by sha, runs.id desc limit 10"#,
            repo.id.0,
            typed.to_lowercase(),
        );
        for run in query.fetch_all(pool).await? {
            let text = format!("{} at {}", run.workflow, words::short_sha(typed));
            links.push(Cell::new(text).to(run_path(&repo.name, &run.id)));
        }
    }
    Ok(links)
}
