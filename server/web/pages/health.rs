//! The default branch at a glance: commits against configurations.

use super::{
    params::{Axes, Form, Params},
    table::{Cell, Table},
};
use crate::{
    model::{PROJECT, digest::PastRun, text::natural_order},
    render::words,
    report::{Totals, trends::tags_of},
    service::{Service, run_path},
    store::{Result, history, repos::Repo, runs::Filter},
};
use std::collections::HashMap;

const COMMITS: usize = 30;
/// As the tag to group by: a row for each configuration.
const EACH: &str = "*";

pub struct Health {
    pub form: Form,
    pub grid: Table,
    pub latest: Cell,
    pub hidden: usize,
}

impl Health {
    /// `None` until the default branch has a run.
    pub async fn load(service: &Service, repo: &Repo, params: &Params) -> Result<Option<Self>> {
        let workflows = history::workflows(&service.pool, repo.id, &repo.default_branch).await?;
        let chosen = workflows.iter().find(|name| Some(&***name) == params.get("grid"));
        let Some(workflow) = chosen.or(workflows.first()) else { return Ok(None) };
        let wanted = Filter::baseline(&repo.default_branch, workflow);
        let runs = history::runs(&service.pool, repo.id, &wanted, COMMITS).await?;
        let Some(newest) = runs.first() else { return Ok(None) };
        let configurations = service.configurations_in(repo, &runs).await?;

        // Each configuration on each runner is looked up once.
        let mut tags = HashMap::new();
        for (run, outcome) in runs.iter().flat_map(|run| run.digest.outcomes.iter().map(move |outcome| (run, outcome)))
        {
            let (id, runner) = (outcome.configuration(), run.digest.runner(outcome));
            tags.entry((id, runner))
                .or_insert_with(|| configurations.get(&id).map(|known| (tags_of(known, runner), known.label())));
        }
        let axes = Axes::of(tags.values().flatten().map(|(tags, _)| tags));
        let by_default = if configurations.len() > 30 && axes.0.get(PROJECT).is_some_and(|values| values.len() > 1) {
            PROJECT
        } else {
            EACH
        };
        let group = axes
            .known(params.get("group"))
            .or(params.get("group").filter(|group| *group == EACH))
            .unwrap_or(by_default);

        let mut rows: HashMap<&str, Vec<Totals>> = HashMap::new();
        let mut latest = Totals::default();
        for (column, run) in runs.iter().enumerate() {
            for outcome in &run.digest.outcomes {
                let Some((tags, label)) = &tags[&(outcome.configuration(), run.digest.runner(outcome))] else {
                    continue;
                };
                let name = if group == EACH { label } else { tags.get(group).unwrap_or("(none)") };
                rows.entry(name).or_insert_with(|| vec![Totals::default(); runs.len()])[column]
                    .count(outcome.status, outcome.allowed_to_fail);
                if column == 0 {
                    latest.count(outcome.status, outcome.allowed_to_fail);
                }
            }
        }
        let mut rows: Vec<(&str, Vec<Totals>)> = rows.into_iter().collect();
        let last_failure = |cells: &[Totals]| cells.iter().position(|totals| totals.failed > 0).unwrap_or(usize::MAX);
        rows.sort_by(|a, b| last_failure(&a.1).cmp(&last_failure(&b.1)).then_with(|| natural_order(a.0, b.0)));
        let (all, hides) = (rows.len(), params.get("green") == Some("hide"));
        rows.retain(|(_, cells)| !hides || last_failure(cells) != usize::MAX);

        let commit = |run: &PastRun| run.sha.as_deref().map_or(run.id.clone(), words::short_sha);
        let row = |(name, cells): &(&str, Vec<Totals>)| {
            let filter = if group == EACH { Params::default() } else { Params::default().with_tag(group, name) };
            let cell = |(totals, run): (&Totals, &PastRun)| {
                let cell = Cell::standing(totals.standing(), "").hint(words::tally(totals));
                let filter = filter.with("result", "failed");
                match totals {
                    Totals { jobs: 0, .. } => Cell::default(),
                    // Only what failed is a link, or a keyboard would have to pass a thousand of them.
                    Totals { failed: 0, .. } => cell,
                    _ => cell.to(format!("{}{}", run_path(&repo.name, &run.id), filter.link("job-list"))),
                }
            };
            [Cell::new(*name)].into_iter().chain(cells.iter().zip(&runs).map(cell)).collect()
        };
        let first = if group == EACH { "Configuration" } else { group };
        let mut grid = Table::new(params, "health", "Newest commit first", &[first], rows.iter().map(row))
            .class("grid history")
            .showing(40);
        grid.columns.extend(runs.iter().map(|run| {
            Cell::new(commit(run))
                .to(run_path(&repo.name, &run.id))
                .hint(run.created_at.format("%F %R UTC").to_string())
        }));

        let mut form = Form::new(params, "branch");
        if workflows.len() > 1 {
            form = form.choice("Workflow", "grid", workflow, workflows.iter().map(|name| (&**name, &**name)));
        }
        let groups = [(EACH, "each configuration")].into_iter().chain(axes.names().map(|name| (name, name)));
        let form = form.choice("Group by", "group", group, groups);
        let form =
            form.choice("Always green", "green", if hides { "hide" } else { "" }, [("", "show"), ("hide", "hide")]);
        let latest = Cell::standing(latest.standing(), format!("{} at {}", words::tally(&latest), commit(newest)))
            .to(run_path(&repo.name, &newest.id));
        Ok(Some(Self {
            form,
            grid: grid.or_say("Everything was green in these commits."),
            latest,
            hidden: all - rows.len(),
        }))
    }
}
