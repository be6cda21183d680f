//! Where the runner time and the money go.

use super::rollups::Scope;
use super::week_tiles;
use crate::access::extractors::UpToDate;
use crate::http::Result;
use crate::pages::{Cell, Chart, Column, Form, Frame, Page, Params, Table, TimeAxis, Unit};
use crate::runs::list_page::address_of_runs;
use crate::{State, compute};
use askama::Template;
use axum::response::Response;
use matrixlens_core::model::history::rollup::DatedRollup;
use matrixlens_core::model::{Config, Currency, NO_VALUE};
use matrixlens_core::report::usage::bill::{Amount, Bill, Item};
use matrixlens_core::report::usage::date_range::DateRange;
use matrixlens_core::report::usage::figures::Figures;

#[derive(Template)]
#[template(path = "usage/costs.html")]
struct CostsPage<'a> {
    frame: Frame<'a>,
    form: Form,
    range: DateRange,
    bill: &'a Bill,
    measure: &'a Measure,
    /// Against the period before.
    change: Option<Cell>,
    chart: Chart,
    workflows: &'a Table,
    projects: &'a Table,
    runners: &'a Table,
    pulls: &'a Table,
}

/// What the page leads with: money if any time has a price, and otherwise hours.
struct Measure(Unit);

impl Measure {
    fn of(bill: &Bill) -> Self {
        Self(
            bill.total
                .spent
                .money
                .map_or(Unit::Hours, |_| Unit::Money(bill.currency.clone())),
        )
    }

    fn is_money(&self) -> bool {
        matches!(self.0, Unit::Money(_))
    }

    fn value(&self, amount: &Amount) -> f64 {
        if self.is_money() {
            amount.money.unwrap_or_default()
        } else {
            amount.hours()
        }
    }

    fn spell(&self, amount: &Amount) -> String {
        self.0.spell(self.value(amount))
    }

    fn percent_of(&self, part: &Amount, whole: &Amount) -> f64 {
        (100.0 * self.value(part) / self.value(whole).max(f64::MIN_POSITIVE)).round()
    }
}

pub async fn costs(app: State, page: Page, UpToDate(repo): UpToDate) -> Result<Response> {
    let (service, params) = (&app.service, &page.params);
    let latest = service.latest_day(&repo).await?;
    let (range, _) = params.range(latest);
    let rollups = service.rollups(&repo, Scope::AllRuns, range).await?;
    let bill = service.bill(&repo, range, &rollups).await?;
    let measure = Measure::of(&bill);
    let axis = TimeAxis::of(range)
        .linked(|period| address_of_runs(&repo.name, &Params::default(), period))
        .marked(service.incident_marks(&repo, range).await?);
    let config = service.config(repo.id).await?;
    compute(|| {
        let named = |item: &Item| Cell::new(item.name.as_deref().unwrap_or(NO_VALUE)).class("name");
        let pull = |item: &Item| {
            let number = item.name.as_deref().unwrap_or_default();
            Cell::new(format!("#{number}")).to(format!("/r/{}/pulls/{number}", repo.name))
        };
        let currency = &bill.currency;
        let workflows = table(
            params,
            "workflows",
            "Workflow",
            &bill.workflows,
            currency,
            named,
        );
        let projects = table(
            params,
            "projects",
            "Project",
            &bill.projects,
            currency,
            named,
        );
        let runners = table(
            params,
            "runners",
            "Runner label",
            &bill.runners,
            currency,
            named,
        );
        let pulls = table(params, "pulls", "Pull request", &bill.pulls, currency, pull);
        let [now, before] =
            [&bill.total.spent, &bill.total.previous].map(|amount| measure.value(amount));
        let body = CostsPage {
            frame: page.frame(Some(&repo)),
            form: Form::new(params, "").range(latest),
            range,
            bill: &bill,
            measure: &measure,
            change: week_tiles::change(now, before, &measure.0),
            chart: chart(&axis, &rollups, &config, &measure),
            workflows: &workflows,
            projects: &projects,
            runners: &runners,
            pulls: &pulls,
        };
        page.show(body, [&workflows, &projects, &runners, &pulls])
    })
}

fn hours(amount: &Amount) -> String {
    Unit::Hours.spell(amount.hours())
}

/// What a cold cache wastes is known only for the whole range, so the chart leaves it in the rest.
fn chart(axis: &TimeAxis, rollups: &[DatedRollup], config: &Config, measure: &Measure) -> Chart {
    let figures: Vec<_> = rollups
        .iter()
        .map(|dated| (dated.start, Figures::of([&dated.rollup], config)))
        .collect();
    let series = |name: &str, part: &dyn Fn(&Figures) -> f64| {
        axis.counts(
            name,
            figures.iter().map(|(day, figures)| (*day, part(figures))),
        )
    };
    let value = |amount| measure.value(&amount);
    let mut all = vec![
        series("Results that counted", &|one| {
            value(one.spent) - value(one.reruns) - value(one.replaced)
        }),
        series("Attempts that were run again", &|one| value(one.reruns)),
        series("Runs that a push replaced", &|one| value(one.replaced)),
    ];
    if figures.iter().any(|(_, one)| one.probes.seconds > 0.0) {
        all.push(series("Probes", &|one| value(one.probes)));
    }
    Chart::stacked_bars(axis, &measure.0, &all)
}

fn table(
    params: &Params,
    id: &str,
    heading: &str,
    items: &[Item],
    currency: &Currency,
    name: impl Fn(&Item) -> Cell,
) -> Table {
    let hours = |amount: Amount| {
        Cell::figure((amount.seconds > 0.0).then(|| amount.hours()), |hours| {
            Unit::Hours.spell(hours)
        })
    };
    let money = |amount: Amount| Cell::figure(amount.money, |money| currency.spell(money));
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
    Table::long(params, id, columns, items.iter().map(row), 10)
}
