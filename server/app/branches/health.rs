//! The default branch at a glance: commits against configurations.

use crate::database::Result;
use crate::pages::{Axes, Cell, Choice, Column, Form, JobLinks, Params, Table, Tone};
use crate::repos::Repo;
use crate::runs::{Filter, Position};
use crate::{Service, history};
use matrixlens_core::model::text::natural_order;
use matrixlens_core::model::{
    ConfigurationId, Configurations, NO_VALUE, PROJECT, PastRun, RepoName, Tags, Totals,
};
use matrixlens_core::render::words;
use matrixlens_core::report::Witness;
use matrixlens_core::report::usage::trends::{WORKFLOW, tags_of};
use matrixlens_core::wire::run_path;
use std::collections::HashMap;

const COMMITS: usize = 30;
/// With more configurations, a row for each project reads better.
const MAX_ROWS_UNGROUPED: usize = 30;
/// The value of the grouping parameter that gives each configuration its own row.
const EACH: &str = "*";

pub struct Health {
    pub form: Form,
    pub grid: Table,
    /// The number of rows that are hidden because they are always green.
    pub hidden: usize,
    /// Links to newer and older commits.
    pub pages: Vec<Cell>,
}

/// A configuration on one runner.
struct Described {
    tags: Tags,
    label: String,
}

type Descriptions<'a> = HashMap<(ConfigurationId, Option<&'a str>), Described>;

struct Row<'a> {
    name: &'a str,
    /// For each run, the configuration of one of its jobs.
    configurations: Vec<Option<ConfigurationId>>,
    /// For each run, newest first.
    totals: Vec<Totals>,
}

impl Row<'_> {
    fn last_failure(&self) -> Option<usize> {
        self.totals.iter().position(|totals| totals.failed > 0)
    }
}

impl Health {
    /// `None` until the default branch has a run.
    pub async fn load(
        service: &Service,
        repo: &Repo,
        params: &Params,
        red_workflow: Option<&str>,
    ) -> Result<Option<Self>> {
        let mut workflows =
            history::workflows(&service.pool, repo.id, &repo.default_branch).await?;
        let wanted = [
            params.get("grid"),
            red_workflow,
            workflows.first().map(String::as_str),
        ];
        let mut before = params.get("before").and_then(Position::from_cursor);
        let mut found = None;
        for workflow in wanted.into_iter().flatten() {
            let filter = Filter {
                before: before.take(),
                ..Filter::baseline(&repo.default_branch, workflow)
            };
            let runs = history::runs(&service.pool, repo.id, &filter, COMMITS + 1).await?;
            if !runs.is_empty() {
                found = Some((workflow.to_owned(), runs));
                break;
            }
        }
        let Some((workflow, mut runs)) = found else {
            return Ok(None);
        };
        if !workflows.contains(&workflow) {
            workflows.push(workflow.clone());
        }
        let pages = pages(&params.with("grid", &workflow), &runs);
        runs.truncate(COMMITS);
        let configurations = service.configurations_in(repo.id, &runs).await?;
        let described = describe(&runs, &configurations);
        let axes = Axes::of(described.values().map(|one| &one.tags));
        let has_projects = axes.0.get(PROJECT).is_some_and(|values| values.len() > 1);
        let group = match params.get("group") {
            Some(group) if group == EACH || axes.0.contains_key(group) => group,
            _ if has_projects && configurations.len() > MAX_ROWS_UNGROUPED => PROJECT,
            _ => EACH,
        };

        let mut rows = rows(&runs, &described, group);
        let all = rows.len();
        let green = params.get("green").filter(|choice| *choice == "hide");
        rows.retain(|row| green.is_none() || row.last_failure().is_some());

        let mut form = Form::new(&params.with("before", ""), "branch");
        if workflows.len() > 1 {
            form = form.choice(
                "Workflow",
                "grid",
                &workflow,
                workflows.iter().map(Choice::plain),
            );
        }
        let groups = [Choice::new(EACH, "each job")]
            .into_iter()
            .chain(axes.names().map(Choice::plain));
        let hiding = [Choice::new("", "show"), Choice::plain("hide")];
        Ok(Some(Self {
            form: form.choice("Group by", "group", group, groups).choice(
                "Always green",
                "green",
                green.unwrap_or_default(),
                hiding,
            ),
            grid: grid(params, &repo.name, &runs, &rows, group),
            hidden: all - rows.len(),
            pages,
        }))
    }
}

/// `runs` holds one run more than a page if there are older runs.
fn pages(params: &Params, runs: &[PastRun]) -> Vec<Cell> {
    let to = |label: &str, cursor: &str| {
        Cell::new(label).to(params.with("before", cursor).link("branch"))
    };
    let mut pages: Vec<Cell> = params
        .get("before")
        .map(|_| to("Latest commits", ""))
        .into_iter()
        .collect();
    if runs.len() > COMMITS {
        let position = Position::of(&runs[COMMITS - 1]);
        pages.push(to("Older commits", &position.as_cursor()));
    }
    pages
}

fn describe<'a>(runs: &'a [PastRun], configurations: &Configurations) -> Descriptions<'a> {
    let mut described = Descriptions::new();
    for PastRun { digest, .. } in runs {
        for outcome in &digest.outcomes {
            let id = outcome.configuration();
            let runner = digest.runner(outcome);
            if let Some(known) = configurations.get(&id) {
                described.entry((id, runner)).or_insert_with(|| Described {
                    tags: tags_of(known, runner),
                    label: known.label(),
                });
            }
        }
    }
    described
}

/// The rows that failed most recently come first.
fn rows<'a>(runs: &'a [PastRun], described: &'a Descriptions<'a>, group: &str) -> Vec<Row<'a>> {
    let mut by_name: HashMap<&str, Row> = HashMap::new();
    for (column, PastRun { digest, .. }) in runs.iter().enumerate() {
        for outcome in &digest.outcomes {
            let Some(Described { tags, label }) =
                described.get(&(outcome.configuration(), digest.runner(outcome)))
            else {
                continue;
            };
            let name = if group == EACH {
                label
            } else {
                tags.get(group).unwrap_or(NO_VALUE)
            };
            let row = by_name.entry(name).or_insert_with(|| Row {
                name,
                configurations: vec![None; runs.len()],
                totals: vec![Totals::default(); runs.len()],
            });
            row.totals[column].count(outcome);
            row.configurations[column] = Some(outcome.configuration());
        }
    }
    let mut rows: Vec<Row> = by_name.into_values().collect();
    let recency = |row: &Row| row.last_failure().unwrap_or(usize::MAX);
    rows.sort_by(|a, b| {
        recency(a)
            .cmp(&recency(b))
            .then_with(|| natural_order(a.name, b.name))
    });
    rows
}

fn grid(params: &Params, repo: &RepoName, runs: &[PastRun], rows: &[Row], group: &str) -> Table {
    let commit = |run: &PastRun| {
        run.sha
            .as_deref()
            .map_or(run.id.to_string(), words::short_sha)
    };
    let cells = |row: &Row| {
        // A run's workflow is not a tag of its jobs.
        let value = if [EACH, WORKFLOW].contains(&group) {
            ""
        } else {
            row.name
        };
        let its_jobs = Params::default().with_tag(group, value).link("job-list");
        let cell = |(column, run): (usize, &PastRun)| {
            let Some(configuration) = row.configurations[column] else {
                return Cell::default();
            };
            let totals = &row.totals[column];
            let href = if group == EACH {
                JobLinks::of_configuration(repo, &run.id, &configuration.in_address())
            } else {
                run_path(repo, &run.id) + &its_jobs
            };
            let hint = format!("{} at {}: {}", row.name, commit(run), words::tally(totals));
            Cell {
                is_skipped_by_tab: totals.failed == 0,
                ..Cell::toned(Tone::of_jobs(totals.standing_of_all(), totals), "")
                    .hint(hint)
                    .to(href)
            }
        };
        [Cell::job(row.name).class("").hint(row.name.to_owned())]
            .into_iter()
            .chain(runs.iter().enumerate().map(cell))
            .collect()
    };
    let mut columns = vec![Column::text(if group == EACH {
        "Configuration"
    } else {
        group
    })];
    for run in runs {
        let heading = Cell::witness(repo, &Witness::of(run)).class("");
        columns.push(Column::headed(
            heading.hint(run.created_at.format("%F %R UTC").to_string()),
        ));
    }
    Table::long(params, "health", columns, rows.iter().map(cells), 15).class("grid history")
}
