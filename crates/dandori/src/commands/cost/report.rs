//! The answer of `dandori cost`.

use dandori_authoring::cost::{Advice, Prices, Quote, advise, express_obstacles};
use serde::Serialize;

use super::Measured;
use crate::context::printable;

const MILLION: f64 = 1e6;

#[derive(Serialize)]
pub struct Report {
    per_run: Quote,
    per_million: Quote,
    #[serde(skip_serializing_if = "Option::is_none")]
    per_month: Option<Month>,
    transitions: f64,
    retries: f64,
    map_children: f64,
    express_seconds: f64,
    express_megabytes: f64,
    express_obstacles: Vec<String>,
    advice: Vec<Advice>,
    assumptions: Vec<String>,
}

#[derive(Serialize)]
struct Month {
    runs: u64,
    #[serde(flatten)]
    bill: Quote,
}

impl Report {
    pub(super) fn new(measured: Measured, prices: &Prices, runs: Option<u64>) -> Self {
        let Measured { definition, usage, express, assumptions, .. } = measured;
        let per_run = prices.quote(&usage);
        let (express_megabytes, express_seconds) = prices.billed(&usage);
        Self {
            per_run,
            per_million: Quote {
                standard: per_run.standard * MILLION,
                express: per_run.express * MILLION,
            },
            per_month: runs.map(|runs| Month { runs, bill: prices.monthly(&usage, runs as f64) }),
            transitions: usage.transitions(),
            retries: usage.states.values().fold(0.0, |sum, state| sum + state.retries),
            map_children: usage
                .children
                .iter()
                .fold(0.0, |sum, children| sum + children.count)
                .round(),
            express_seconds,
            express_megabytes,
            express_obstacles: express_obstacles(&definition, &usage),
            // Each piece of advice saves transitions, which an Express workflow does not pay for.
            advice: if express { Vec::new() } else { advise(&definition, &usage, prices) },
            assumptions,
        }
    }

    pub fn text(&self) -> String {
        let row = |label: &str, quote: Quote| {
            format!("{label:<24}{:>16}{:>16}", dollars(quote.standard), dollars(quote.express))
        };
        let express = if self.express_obstacles.is_empty() { "Express" } else { "(Express)" };
        let mut lines = vec![
            format!("{:<24}{:>16}{express:>16}", "", "Standard"),
            row("per run", self.per_run),
            row("per million runs", self.per_million),
        ];
        lines.extend(
            self.per_month
                .iter()
                .map(|month| row(&format!("{} runs a month", month.runs), month.bill)),
        );
        let billed = [
            Some(format!(
                "Standard: {} transitions, counting start and end; retries among them: {}",
                self.transitions, self.retries
            )),
            Some(format!("Express: {} s at {} MB", self.express_seconds, self.express_megabytes)),
            (self.map_children > 0.0).then(|| {
                format!(
                    "both: {} Map children, each a transition and an execution",
                    self.map_children
                )
            }),
        ];
        let advice = self.advice.iter().map(|advice| {
            format!(
                "{} Saves {} per million runs.",
                advice.message,
                dollars(advice.saving_per_run * MILLION)
            )
        });
        let sections = [
            ("Billed per run", billed.into_iter().flatten().collect()),
            ("Why not Express", self.express_obstacles.clone()),
            ("To pay less", advice.collect()),
            ("Assuming", self.assumptions.clone()),
        ];
        for (title, items) in sections.into_iter().filter(|(_, items)| !items.is_empty()) {
            lines.extend([String::new(), title.to_owned()]);
            lines.extend(items.iter().map(|item| format!("  - {}", printable(item))));
        }
        lines.join("\n")
    }
}

/// To the cent, or to three significant digits below a dollar.
fn dollars(amount: f64) -> String {
    let decimals = if amount > 0.0 { (2.0 - amount.log10().floor()).max(2.0) } else { 2.0 };
    format!("${amount:.*}", decimals as usize)
}
