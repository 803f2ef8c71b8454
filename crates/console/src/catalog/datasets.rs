//! The table of datasets.

use dandori_catalog::questions::check::{Finding, Rule};
use dandori_catalog::questions::datasets::{Dataset, DatasetsAnswer, DatasetsRequest};
use dandori_catalog::questions::qualified_name;
use maud::{Markup, html};

use super::{
    Catalog, checks, class_hue, dataset_link, export, in_scope, refusal, rows_pager, with_units,
};
use crate::link::{self, Address};
use crate::page::Page;
use crate::{charts, controls, format, parts};

const CLASSES: [&str; 7] = [
    "STANDARD",
    "INTELLIGENT_TIERING",
    "STANDARD_IA",
    "ONEZONE_IA",
    "GLACIER_IR",
    "GLACIER",
    "DEEP_ARCHIVE",
];

impl Catalog {
    /// The datasets that match `request`, each flagged with its `findings`.
    pub fn datasets(
        &self,
        request: &DatasetsRequest,
        answer: Result<&DatasetsAnswer, &str>,
        findings: &[Finding],
    ) -> Page {
        let here = with_units(Address::new(link::DATASETS, request), &["min_size", "max_size"]);
        let answer = match answer {
            Ok(answer) => answer,
            Err(message) => {
                let body = html! { (filters(&here)) (refusal(message)) };
                return self.page("Datasets", &here, None, body);
            }
        };
        let shown = answer.datasets.len();
        let totals = html! {
            (format::counted(answer.matched as u64, "dataset"))
            span.soft { " · " (format::size(answer.bytes)) " · " (format::counted(answer.objects, "object")) }
        };
        let actions = html! {
            form #selection action=(link::FIT) { (in_scope(&here, link::FIT).hidden()) button { "Check fit of selected" } }
            (export("datasets", &self.as_shown(&here, answer.snapshot)))
        };
        let content = html! {
            @if answer.matched == 0 {
                (parts::empty("No dataset matches", html! { a.button href=(in_scope(&here, link::DATASETS).href()) { "Clear the filters" } }))
            } @else {
                (self.table(&here, &answer.datasets, findings))
                @if shown < answer.matched { (rows_pager(&here, shown, here.offset().saturating_add(shown) < answer.matched, "")) }
            }
        };
        let grave = findings.iter().filter(|it| it.rule == Rule::Stale || is_loss_at_the_top(it));
        let body = html! {
            (self.warnings(&here, &grave.collect::<Vec<_>>()))
            (filters(&here))
            (parts::card(totals, actions, content))
        };
        self.page("Datasets", &here, Some(answer.snapshot), body)
    }

    fn table(&self, here: &Address, datasets: &[Dataset], findings: &[Finding]) -> Markup {
        let sorted = here.get("sort").unwrap_or("bytes");
        let several = self.sources.len() > 1;
        let largest = datasets.iter().filter_map(|dataset| dataset.usage.bytes).max().unwrap_or(0);
        let head = html! {
            (parts::silent_column("Selected"))
            (here.sorter("Dataset", "name", sorted, false))
            @if several { (here.sorter("Source", "source", sorted, false)) }
            (here.sorter("Size", "bytes", sorted, true))
            (parts::silent_column("Size beside the largest"))
            (here.sorter("Objects", "objects", sorted, true))
            (here.sorter("Size change", "change", sorted, true))
            (here.sorter("Objects change", "objects_change", sorted, true))
            th { "Trend" }
            (here.sorter("Main class", "class", sorted, false))
        };
        let rows = html! {
            @for dataset in datasets {
                @let Dataset { name, source, usage, .. } = dataset;
                @let classes = usage.storage_classes.iter().map(|(class, usage)| (usage.bytes.unwrap_or(0), class));
                @let flags = findings.iter().filter(|finding| finding.source == *source && finding.dataset.as_ref() == Some(name));
                tr {
                    td.narrow { input type="checkbox" form="selection" name="datasets" value=(if several { qualified_name(source, name) } else { name.clone() }) aria-label={ "Select " (name) }; }
                    td.long { a href=(dataset_link(here, source, name)) { (name) } @for finding in flags.take(3) { " " (checks::flag(finding)) } }
                    @if several { td { (source) } }
                    td.number { (format::size(usage.bytes)) }
                    td.share { (charts::bar(classes.clone().map(|(bytes, class)| (bytes, class_hue(class))), largest, false)) }
                    td.number { (format::count(usage.objects)) }
                    td.number { (format::change(dataset.change.and_then(|change| change.bytes), format::size)) }
                    td.number { (format::change(dataset.change.map(|change| change.objects), format::count)) }
                    td { (charts::spark(&dataset.trend.iter().map(|point| point.bytes.unwrap_or(point.objects)).collect::<Vec<_>>())) }
                    td { @if let Some((_, class)) = classes.max() { small.key.(class_hue(class)) { (class) } } }
                }
            }
        };
        parts::table("Datasets", head, rows)
    }
}

/// Such a loss may be of the whole dataset, which then has no row.
fn is_loss_at_the_top(finding: &Finding) -> bool {
    finding.rule == Rule::Drop && finding.dataset.as_deref() == finding.prefix.strip_suffix('/')
}

fn filters(here: &Address) -> Markup {
    let classes = controls::choices([("", "Any")])
        .into_iter()
        .chain(controls::choices(CLASSES.map(|class| (class, class))));
    html! {
        form #filters .filters action=(here.path) data-instant {
            (here.carry(here.path, &["source", "at", "sort", "order", "limit"]).hidden())
            (here.search("Search", "search", "Words or a glob"))
            (here.input("Size from", "min_size", "1 TB"))
            (here.input("Size up to", "max_size", "500 TB"))
            (here.input("Objects from", "min_objects", "1000"))
            (here.input("Objects up to", "max_objects", "1000000"))
            (here.select("Class", "class", classes))
            (here.tick("Changed", "changed"))
            button { "Filter" }
        }
    }
}
