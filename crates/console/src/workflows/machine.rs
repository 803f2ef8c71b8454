//! One workflow: its graph, executions, definition, versions and aliases.

use dandori_engine::registry::{Alias, Machine, MachineDetail, Version};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::glyph::Glyph;
use crate::link::{self, Address};
use crate::listing::{self, Filter, Listing, last_part};
use crate::page::{Page, Section, Viewer};
use crate::parts::{self, Tone};
use crate::{code, controls, format, graph, json};

/// Which view of which machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MachineQuery {
    /// The machine's, or that of one of its versions or aliases.
    pub arn: String,
    pub tab: Option<Tab>,
    /// Which of an alias's versions is shown. By default the one that takes most of its starts.
    pub version: Option<String>,
    /// An execution whose input fills the start form.
    pub again: Option<String>,
    /// In the overview, its `state` is the one that is selected in the graph.
    #[serde(flatten)]
    pub filter: Filter,
}

/// A view of a machine, other than its overview.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tab {
    Executions,
    Definition,
    Versions,
}

/// What the chosen view shows.
pub enum TabContent {
    /// The latest executions, and the input that the start form offers.
    Overview(Listing, String),
    Executions(Listing),
    Definition,
    Versions(Vec<Version>, Vec<Alias>),
    /// Why the view cannot be shown.
    Refused(String),
}

/// A machine's page. For an `alias`, `detail` is of one of the versions that it routes to.
pub fn machine(
    viewer: Viewer,
    query: &MachineQuery,
    detail: &MachineDetail,
    alias: Option<&Alias>,
    content: &TabContent,
) -> Page {
    let here = Address::new(link::WORKFLOW, query);
    let machine = &detail.machine;
    let qualified = query.arn != machine.arn;
    let mut trail = vec![("Workflows", link::WORKFLOWS.to_owned())];
    trail.extend(qualified.then(|| (machine.name.as_str(), link::workflow(&machine.arn))));
    let badges = html! {
        span.badge { (super::kind(machine.express)) }
        @if qualified { span.badge.hue2 { @if alias.is_some() { "Alias " } @else { "Version " } (last_part(&query.arn)) } }
    };
    let top = here.carry(here.path, &["arn", "version"]);
    let shown = detail.version.as_ref().map_or(&machine.arn, |version| &version.arn);
    let actions = html! {
        @if viewer.is_admin { a.button href=(Address::new(link::EDITOR, &()).with("arn", shown).href()) { "Edit" } }
        @if viewer.can_write {
            @if query.tab.is_some() || query.filter.state.is_some() { a.button.primary href=(here.carry(here.path, &["arn", "version", "again"]).href()) data-swap { (Glyph::Play) "New execution" } }
        }
    };
    let tab = |name: &'static str, tab| {
        (name, top.with("tab", name.to_lowercase()).href(), query.tab == Some(tab))
    };
    let tabs = [
        ("Overview", top.href(), query.tab.is_none()),
        tab("Executions", Tab::Executions),
        tab("Definition", Tab::Definition),
        tab("Versions", Tab::Versions),
    ];
    let body = html! {
        (parts::heading(&trail, &machine.name, badges, actions))
        (parts::tabs("Workflow", tabs))
        @if let Some(alias) = alias { (routing(&here, alias, shown)) }
        @match content {
            TabContent::Overview(latest, input) => (overview(viewer, &here, &detail.revision.definition, latest, input)),
            TabContent::Executions(executions) => (listing::filtered(viewer, &here, executions, false)),
            TabContent::Refused(reason) => (parts::banner(Tone::Bad, html! { p #message { (reason) } })),
            TabContent::Definition => (source(&query.arn, detail)),
            TabContent::Versions(versions, aliases) => { (standing(machine, versions)) (history(viewer, versions, aliases)) },
        }
    };
    Page::new(Section::Workflows, &machine.name, body).live(
        matches!(content, TabContent::Overview(..) | TabContent::Executions(_))
            && query.filter.may_be_live(),
    )
}

fn overview(viewer: Viewer, here: &Address, text: &str, latest: &Listing, input: &str) -> Markup {
    let definition: Value = serde_json::from_str(text).unwrap_or_default();
    let machine = here.carry(here.path, &["arn"]);
    let selected = here.get("state").and_then(|name| Some((name, json::state(text, name)?)));
    html! {
        #canvas .split {
            section.card { (graph::panel(&definition, None, Some(here))) }
            // Hidden rather than left out, so that it keeps what was typed.
            #side .stack hidden[selected.is_some()] {
                @if let Some(comment) = definition["Comment"].as_str() { p.soft.long { (comment) } }
                @if viewer.can_write { (start_form(&machine, input)) }
                (latest_runs(viewer, latest, &machine))
            }
            @if let Some((name, source)) = selected {
                (graph::inspector(name, html! { a href=(here.without(&["state"]).href()) data-swap { "Close" } }, code::payload(source)))
            }
        }
    }
}

/// Which versions an alias runs, and which of them the page shows.
fn routing(here: &Address, alias: &Alias, shown: &str) -> Markup {
    html! {
        p #routing {
            "This alias sends "
            @for (place, route) in alias.routing.iter().enumerate() {
                @let number = last_part(&route.version_arn);
                @if place > 0 { " and " }
                (route.weight) "% of its starts to "
                @if route.version_arn == shown { strong { "version " (number) } " (shown here)" } @else {
                    a href=(here.without(&["state"]).with("version", number).href()) data-swap { "version " (number) }
                }
            }
            "."
        }
    }
}

/// Whether the current definition is one of the versions.
fn standing(machine: &Machine, versions: &[Version]) -> Markup {
    match versions.iter().find(|version| version.revision == machine.revision) {
        Some(version) => parts::banner(
            Tone::Good,
            html! { "The current definition is version " (last_part(&version.arn)) "." },
        ),
        None => parts::banner(Tone::Quiet, html! { "The current definition is not published." }),
    }
}

fn start_form(machine: &Address, input: &str) -> Markup {
    let form = html! {
        form.pad.stack method="post" action=(link::START) {
            (machine.hidden())
            (controls::text_area("Input", "input", input, 6))
            .filters {
                label.wide { span { "Name" } input name="name" maxlength="80" placeholder="Made up if left empty"; }
                button.primary { (Glyph::Play) "Start" }
            }
        }
    };
    parts::card("New execution", html! {}, form)
}

fn latest_runs(viewer: Viewer, latest: &Listing, machine: &Address) -> Markup {
    html! {
        @if !latest.items.is_empty() {
            @let all = html! { a href=(machine.with("tab", "executions").href()) { "Show all" } };
            (parts::card("Latest executions", all, listing::table(viewer, &latest.items, false)))
        }
    }
}

fn source(arn: &str, detail: &MachineDetail) -> Markup {
    html! {
        section.card { dl.facts.pad {
            dt { "ARN" } dd { code { (arn) } }
            dt { "Role" } dd { code { (detail.revision.role_arn) } }
            dt { "Created" } dd { (format::minute(detail.machine.created.to_datetime())) }
            dt { "Changed" } dd { (format::minute(detail.revision.created.to_datetime())) }
            @for (key, value) in &detail.machine.tags { dt { (key) } dd { (value) } }
        } }
        section.card { (code::definition(&detail.revision.definition)) }
    }
}

fn history(viewer: Viewer, versions: &[Version], aliases: &[Alias]) -> Markup {
    let version_rows = html! {
        @for version in versions {
            tr {
                td { a href=(link::workflow(&version.arn)) { "Version " (last_part(&version.arn)) } }
                td.long { (version.description.as_deref().unwrap_or_default()) }
                td.number.soft { (format::ago(version.created.to_datetime(), viewer.now)) }
            }
        }
    };
    let alias_rows = html! {
        @for alias in aliases {
            tr {
                td { a href=(link::workflow(&alias.arn)) { (alias.name) } }
                td { @for route in &alias.routing { div { (route.weight) "% to " a href=(link::workflow(&route.version_arn)) { "version " (last_part(&route.version_arn)) } } } }
                td.long { (alias.description.as_deref().unwrap_or_default()) }
            }
        }
    };
    let versions = match versions {
        [] => parts::empty(
            "No versions",
            html! { p { "A version is a definition that never changes. To make one, tick Publish a version in the editor." } },
        ),
        _ => parts::table(
            "Versions",
            html! { th { "Version" } th { "Description" } th.number { "Published" } },
            version_rows,
        ),
    };
    let aliases = match aliases {
        [] => parts::empty(
            "No aliases",
            html! { p { "An alias shares starts between versions. Make one with " code { "aws stepfunctions create-state-machine-alias" } "." } },
        ),
        _ => parts::table(
            "Aliases",
            html! { th { "Alias" } th { "Routing" } th { "Description" } },
            alias_rows,
        ),
    };
    html! { .split.even { (parts::card("Versions", html! {}, versions)) (parts::card("Aliases", html! {}, aliases)) } }
}
