//! Where the runner time and the money go.

use crate::State;
use crate::access::extractors::UpToDate;
use crate::http::Result;
use crate::pages::{Cell, Column, Form, Frame, Page, Params, Table};
use askama::Template;
use axum::response::Response;
use matrixlens_core::report::usage::bill::{Amount, Bill, Item};

#[derive(Template)]
#[template(path = "usage/costs.html")]
struct CostsPage<'a> {
    frame: Frame<'a>,
    form: Form,
    bill: &'a Bill,
    workflows: &'a Table,
    projects: &'a Table,
    runners: &'a Table,
    pulls: &'a Table,
}

pub async fn costs(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let params = &page.params;
    let bill = app.service.bill(&repo, params.days()).await?;
    let named = |item: &Item| Cell::new(item.name.as_deref().unwrap_or("(none)")).class("name");
    let workflows = table(params, "workflows", "Workflow", &bill.workflows, named);
    let projects = table(params, "projects", "Project", &bill.projects, named);
    let runners = table(params, "runners", "Runner label", &bill.runners, named);
    let pull = |item: &Item| {
        let number = item.name.as_deref().unwrap_or_default();
        Cell::new(format!("#{number}")).to(format!("/r/{}/pulls/{number}", repo.name))
    };
    let pulls = table(params, "pulls", "Pull request", &bill.pulls, pull);
    let body = CostsPage {
        frame: page.frame(Some(&repo)),
        form: Form::new(params, "").period(),
        bill: &bill,
        workflows: &workflows,
        projects: &projects,
        runners: &runners,
        pulls: &pulls,
    };
    page.show(body, [&workflows, &projects, &runners, &pulls])
}

fn in_hours(seconds: f64) -> f64 {
    (seconds / 3.6).round() / 1000.0
}

/// Writes "12.5 h", with the money if it is known.
fn spell(amount: &Amount) -> String {
    let hours = format!("{:.1} h", in_hours(amount.seconds));
    match amount.money {
        Some(money) => format!("{hours} · {money:.2}"),
        None => hours,
    }
}

fn table(
    params: &Params,
    id: &str,
    heading: &str,
    items: &[Item],
    name: impl Fn(&Item) -> Cell,
) -> Table {
    let hours = |amount: Amount| {
        let hours = (amount.seconds > 0.0).then(|| in_hours(amount.seconds));
        Cell::figure(hours, |hours| format!("{hours:.1}"))
    };
    let money = |amount: Amount| {
        let rounded = amount.money.map(|money| (money * 1e4).round() / 1e4);
        Cell::figure(rounded, |money| format!("{money:.2}"))
    };
    let row = |item: &Item| {
        let Item {
            spent, previous, ..
        } = item;
        let growth = (previous.seconds > 0.0)
            .then(|| (100.0 * (spent.seconds / previous.seconds - 1.0)).round());
        vec![
            name(item),
            hours(item.spent),
            hours(item.previous),
            Cell::figure(growth, |percent| format!("{:+}%", percent + 0.0)),
            hours(item.reruns),
            hours(item.replaced),
            hours(item.cold_caches),
            money(item.spent),
            money(item.previous),
            money(item.wasted),
        ]
    };
    let columns = [Column::text(heading), Column::bars("Hours")];
    let numbers = [
        "Hours before",
        "Change",
        "Re-runs",
        "Replaced",
        "Cold caches",
        "Money",
        "Money before",
        "Money wasted",
    ];
    let columns = columns.into_iter().chain(numbers.map(Column::number));
    Table::new(params, id, columns, items.iter().map(row)).showing(10)
}
