//! Any two runs, side by side.

use super::Filter;
use crate::access::extractors::UpToDate;
use crate::http::Result;
use crate::pages::{Cell, Choice, Column, Form, Frame, Page, Params, Table, Tone, tables};
use crate::repos::Repo;
use crate::{Service, State, compute, runs};
use askama::Template;
use axum::response::Response;
use indexmap::IndexMap;
use matrixlens_core::model::text::clip;
use matrixlens_core::model::{Run, RunId, Totals};
use matrixlens_core::render::words;
use matrixlens_core::report::Matrix;
use matrixlens_core::report::compare::{Comparison, TagChange};

const RUNS_OFFERED: usize = 60;
const WORTH_A_MENTION_S: f64 = 30.0;

#[derive(Template)]
#[template(path = "runs/compare.html")]
struct ComparePage<'a> {
    frame: Frame<'a>,
    form: Form,
    unknown: Vec<&'a str>,
    tables: Option<&'a Tables>,
}

struct Tables {
    headline: Headline,
    summary: Table,
    newly_failing: Table,
    failing_untested_before: Table,
    fixed: Table,
    still_failing: Table,
    added: Table,
    gone: Table,
    by_tag: Table,
    steps: Table,
    targets: Table,
}

/// What the comparison comes to, beside the counts of its tables.
struct Headline {
    tone: Tone,
    wall_change_s: Option<f64>,
    /// The target, or else the step, that has changed most, if by enough to mention.
    largest_change: Option<(String, Cell)>,
}

impl Headline {
    fn of(before: &Matrix, after: &Matrix, comparison: &Comparison) -> Self {
        let is_worse =
            !comparison.newly_failing.is_empty() || !comparison.failing_untested_before.is_empty();
        let mut largest = comparison
            .targets
            .first()
            .into_iter()
            .chain(comparison.steps.first());
        let largest = largest.find(|delta| delta.change_s.abs() >= WORTH_A_MENTION_S);
        Self {
            tone: match (is_worse, comparison.still_failing.is_empty()) {
                (true, _) => Tone::Failed,
                (false, false) => Tone::Warning,
                (false, true) => Tone::Passed,
            },
            wall_change_s: after
                .wall_seconds()
                .zip(before.wall_seconds())
                .map(|(after, before)| after - before),
            largest_change: largest.map(|delta| (delta.name.clone(), tables::change(delta))),
        }
    }
}

pub async fn compare(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let (service, params) = (&app.service, &page.params);
    let config = service.config(repo.id).await?;
    let mut unknown = Vec::new();
    let mut find = async |name| -> Result<_> {
        let Some(id) = params.get(name) else {
            return Ok(None);
        };
        let key = runs::find(&service.pool, repo.id, &id.into()).await?;
        unknown.extend(key.is_none().then_some(id));
        Ok(key)
    };
    let (base, head) = (find("base").await?, find("head").await?);
    let (mut before, mut after) = (None, None);
    if let Some(key) = base {
        before = Some(service.matrix(key, &config).await?);
    }
    if let Some(key) = head {
        let matrix = after.insert(service.matrix(key, &config).await?);
        if params.get("base").is_none()
            && let Some(id) = service.run_before(&repo, key, &matrix.run).await?
        {
            before = service.matrix_of(&repo, &id, &config).await?;
        }
    }

    let chosen = [&before, &after].map(|matrix| matrix.as_ref().map(|matrix| &matrix.run));
    let offered = offered_runs(service, &repo, chosen).await?;
    let choices = || {
        let runs = offered.iter().map(|(id, label)| Choice::new(id, label));
        [Choice::new("", "choose a run")].into_iter().chain(runs)
    };
    let [base, head] = chosen.map(|run| run.map_or("", |run| run.id.as_str()));
    let tables = before
        .as_ref()
        .zip(after.as_ref())
        .map(|(before, after)| compute(|| Tables::of(params, before, after)));
    let body = ComparePage {
        frame: page.frame(Some(&repo)),
        form: Form::new(params, "")
            .choice("Earlier run", "base", base, choices())
            .choice("Later run", "head", head, choices()),
        unknown,
        tables: tables.as_ref(),
    };
    page.show(body, tables.iter().flat_map(Tables::all))
}

/// The runs to offer, with their labels: the chosen runs, those of their base branch and pull
/// request, and the latest.
async fn offered_runs(
    service: &Service,
    repo: &Repo,
    chosen: [Option<&Run>; 2],
) -> Result<IndexMap<RunId, String>> {
    let mut filters = vec![Filter::default()];
    if let Some(run) = chosen.into_iter().flatten().last() {
        let workflow = Some(run.workflow());
        filters = vec![
            Filter::baseline(repo.base_branch_of(run), run.workflow()),
            Filter {
                workflow,
                ..Filter::default()
            },
        ];
        filters.extend(run.pr.map(|_| Filter {
            pr: run.pr,
            ..Filter::default()
        }));
    }
    let mut listed = Vec::new();
    for filter in &filters {
        listed.extend(runs::list(&service.pool, repo, filter, RUNS_OFFERED).await?);
    }
    listed.sort_by_key(|one| std::cmp::Reverse((one.created_at, one.key.run.0)));
    let label = |run: &Run, result: Option<String>| {
        let parts = [
            run.pr.map(|pr| format!("#{pr}")).or(run.branch.clone()),
            Some(
                run.sha
                    .as_deref()
                    .map_or(run.id.to_string(), words::short_sha),
            ),
            run.title.as_deref().map(|title| clip(title, 50)),
            run.workflow_label().map(str::to_owned),
            run.created_at.map(|time| time.format("%F %R").to_string()),
            result,
        ];
        (
            run.id.clone(),
            parts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
        )
    };
    let mut offered: IndexMap<_, _> = listed
        .iter()
        .map(|one| label(&one.run, Some(words::tally(&one.totals))))
        .collect();
    for (id, label) in chosen.into_iter().flatten().map(|run| label(run, None)) {
        offered.entry(id).or_insert(label);
    }
    Ok(offered)
}

impl Tables {
    fn of(params: &Params, before: &Matrix, after: &Matrix) -> Self {
        let comparison = Comparison::of(before, after);
        Self {
            headline: Headline::of(before, after, &comparison),
            summary: summary(params, before, after),
            newly_failing: tables::jobs(params, "newly-failing", after, &comparison.newly_failing),
            failing_untested_before: tables::jobs(
                params,
                "failing",
                after,
                &comparison.failing_untested_before,
            ),
            fixed: tables::jobs(params, "fixed", after, &comparison.fixed),
            still_failing: tables::jobs(params, "still-failing", after, &comparison.still_failing),
            added: tables::jobs(params, "added", after, &comparison.added),
            gone: tables::jobs(params, "gone", before, &comparison.gone),
            by_tag: by_tag(params, comparison.tags),
            steps: tables::deltas(params, "steps", "Step", &comparison.steps),
            targets: tables::deltas(params, "targets", "Target", &comparison.targets),
        }
    }

    fn all(&self) -> [&Table; 10] {
        [
            &self.summary,
            &self.newly_failing,
            &self.failing_untested_before,
            &self.fixed,
            &self.still_failing,
            &self.added,
            &self.gone,
            &self.by_tag,
            &self.steps,
            &self.targets,
        ]
    }
}

fn times(label: &str, before: Option<f64>, after: Option<f64>) -> Vec<Cell> {
    let change = after.zip(before).map(|(after, before)| after - before);
    vec![
        Cell::new(label),
        Cell::duration(before),
        Cell::duration(after),
        Cell::change(change),
    ]
}

fn summary(params: &Params, before: &Matrix, after: &Matrix) -> Table {
    let runs = [&before.run, &after.run];
    let totals = [before, after].map(|matrix| Totals::of(matrix.latest()));
    let totals = totals.each_ref();
    let both = |label: &str, [before, after]: [Cell; 2]| {
        vec![Cell::new(label), before, after, Cell::default()]
    };
    let rows = [
        both(
            "Run",
            runs.map(|run| {
                Cell::run(&run.repo, &run.id)
                    .class("number")
                    .detail(run.title.clone())
            }),
        ),
        both(
            "Commit",
            runs.map(|run| {
                Cell::commit(run.sha.as_deref())
                    .class("number code")
                    .detail(run.commit_author.clone().or(run.author.clone()))
            }),
        ),
        both("Jobs", totals.map(|totals| Cell::count(totals.jobs))),
        both("Failed", totals.map(|totals| Cell::count(totals.failed))),
        times("Wall time", before.wall_seconds(), after.wall_seconds()),
        times("Runner time", totals[0].total_s, totals[1].total_s),
        both(
            "Cache hits",
            totals.map(|totals| Cell::percent(totals.hit_percent())),
        ),
    ];
    let columns = [
        Column::text("Measure"),
        Column::number("Before"),
        Column::number("After"),
        Column::number("Change"),
    ];
    Table::new(params, "summary", columns, rows)
}

fn by_tag(params: &Params, mut changes: Vec<TagChange>) -> Table {
    let size = |change: &TagChange| {
        change
            .after
            .avg_s
            .zip(change.before.avg_s)
            .map_or(0.0, |(after, before)| (after - before).abs())
    };
    changes.sort_by(|a, b| size(b).total_cmp(&size(a)));
    let rows = changes.iter().map(
        |TagChange {
             tag,
             value,
             before,
             after,
         }| {
            let mut row = times(&format!("{tag}={value}"), before.avg_s, after.avg_s);
            row.extend([before, after].map(|totals| Cell::percent(totals.hit_percent())));
            row
        },
    );
    let columns = [
        Column::text("Tag"),
        Column::number("Before"),
        Column::number("After"),
        Column::bars("Change"),
        Column::number("Cache hits before"),
        Column::number("Cache hits after"),
    ];
    Table::new(params, "by-tag", columns, rows).showing(15)
}
