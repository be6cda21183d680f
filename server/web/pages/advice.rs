//! What to leave out of the matrix on pull requests.

use super::{
    page::{Frame, Page},
    parts::{Cell, Column, Table},
};
use crate::{
    render::words,
    report::advice::Advice,
    service::{Finding, Recency},
    web::{app::State, auth::UpToDate, error::Result},
};
use askama::Template;
use axum::response::Response;

#[derive(Template)]
#[template(path = "advice.html")]
struct AdvicePage<'a> {
    frame: Frame<'a>,
    is_behind: bool,
    one_off_tags: &'a [String],
    advice: &'a Advice,
    missed: &'a Table,
    keep: &'a Table,
}

pub async fn advice(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let Finding {
        value: advice,
        is_behind,
    } = app.service.advice(&repo, Recency::WithoutLongWait).await?;
    let rows = advice.missed.iter().map(|miss| {
        vec![
            Cell::run(&repo.name, &miss.run),
            Cell::new(&miss.job).class("name"),
        ]
    });
    let missed = Table::new(
        &page.params,
        "missed",
        [Column::text("Run"), Column::text("Job")],
        rows,
    );

    let rows = advice.keep.iter().map(|kept| {
        let tags: Vec<String> = kept
            .tags
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        vec![
            Cell::new(kept.label()).class("name"),
            Cell::maybe(kept.workflow.as_ref()),
            Cell::new(tags.join(" ")).class("prose quiet"),
        ]
    });
    let columns = [
        Column::text("Configuration"),
        Column::text("Workflow"),
        Column::text("Tags"),
    ];
    let keep = Table::new(&page.params, "keep", columns, rows).showing(100);
    let body = AdvicePage {
        frame: page.frame(Some(&repo)),
        is_behind,
        one_off_tags: &repo.one_off_tags,
        advice: &advice,
        missed: &missed,
        keep: &keep,
    };
    page.show(body, [&missed, &keep])
}
