//! The frame around every page.

use chrono::{DateTime, Utc};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::glyph::Glyph;
use crate::{Account, assets, link, parts};

/// Who is looking, and when.
#[derive(Clone, Copy, Debug)]
pub struct Viewer {
    pub now: DateTime<Utc>,
    /// Whether they may start, stop and so on. Nobody is shown a control that their role cannot use.
    pub can_write: bool,
    pub is_admin: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Section {
    Workflows,
    Executions,
    Jobs,
    Workers,
    Catalog,
    Audit,
}

/// How often a browser asks for a page whose subject is under way, in milliseconds.
const LIVE_MS: u32 = 750;
/// And for one whose subject is at rest, but could be changed from elsewhere.
const WATCHED_MS: u32 = 3_000;

/// A page, less its frame.
#[derive(Clone)]
pub struct Page {
    pub(crate) title: String,
    pub(crate) section: Option<Section>,
    /// How often the browser should ask for it again, in milliseconds.
    pub(crate) live: Option<u32>,
    /// Where the top bar's link to its own section leads, if that should keep a choice made here.
    pub(crate) home: Option<String>,
    pub(crate) body: Markup,
}

impl Page {
    pub(crate) fn new(section: Section, title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), section: Some(section), live: None, home: None, body }
    }

    pub(crate) fn live(self, live: bool) -> Self {
        Self { live: live.then_some(LIVE_MS), ..self }
    }

    /// Has a page that is not live look for changes now and then.
    pub(crate) fn watched(self, watched: bool) -> Self {
        Self { live: self.live.or(watched.then_some(WATCHED_MS)), ..self }
    }

    /// The whole HTML document. A server without keys has no accounts, and no audit trail to speak of.
    pub fn render(self, account: Option<&Account>) -> String {
        let icon = assets::ICON.path();
        let sections = [
            (Section::Workflows, "Workflows", link::WORKFLOWS),
            (Section::Executions, "Executions", link::EXECUTIONS),
            (Section::Jobs, "Jobs", link::JOBS),
            (Section::Workers, "Workers", link::WORKERS),
            (Section::Catalog, "Catalog", link::DATASETS),
        ];
        let audit =
            account.filter(|it| it.is_admin).map(|_| (Section::Audit, "Audit", link::AUDIT));
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    (describe(&self.title))
                    link rel="icon" href=(icon);
                    link rel="stylesheet" href=(assets::STYLE.path());
                    script src=(assets::THEME.path()) {}
                    // A page that showed before its scripts had run could be used without them.
                    @for module in assets::MODULES { script type="module" blocking="render" src=(module.path()) {} }
                }
                body {
                    header.top { div {
                        a.skip href="#main" { "Skip to content" }
                        a.brand href="/" aria-label="Dandori" { img src=(icon) alt="" width="24" height="24"; span { "Dandori" } }
                        nav aria-label="Sections" {
                            @for (section, name, href) in sections.into_iter().chain(audit) {
                                @let is_current = self.section == Some(section);
                                a href=(self.home.as_deref().filter(|_| is_current).unwrap_or(href)) aria-current=[is_current.then_some("page")] { (name) }
                            }
                        }
                        @if self.section != Some(Section::Catalog) { a #freshness href=(link::DATASETS) data-from=(link::FRESHNESS) hidden {} }
                        @if let Some(account) = account { (account.menu()) }
                        button #theme .square type="button" aria-label="Switch between light and dark" { (Glyph::Theme) }
                    } }
                    main #main tabindex="-1" data-live=[self.live] { (self.body) }
                    div #notice popover="manual" role="alert" {}
                }
            }
        };
        document.into_string()
    }
}

/// What a browser that is not signed in sees. It may load no file, so its style is inline.
pub fn logged_out(key_is_wrong: bool) -> String {
    let advice = html! {
        @if key_is_wrong { p { "That link's key is not one of this server's." } }
        p { "Open the link that " code { "dandori serve" } " or " code { "dandori demo" } " printed as it started. It is also in the file " code { "console.url" } " in the server's data folder." }
        p { "If someone else runs the server, ask them for a key and open this path:" }
        pre.code { "/?key=KEY" }
    };
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head { (describe("Sign in")) link rel="icon" href="data:,"; style { (PreEscaped(assets::STYLE.text)) } }
            body {
                header.top { div { span.brand { (PreEscaped(assets::ICON.text)) "Dandori" } } }
                main { h1.unseen { "Sign in" } section.card { (parts::empty("Sign in to use the console", advice)) } }
            }
        }
    };
    document.into_string()
}

fn describe(title: &str) -> Markup {
    html! {
        meta charset="utf-8";
        meta name="viewport" content="width=device-width, initial-scale=1";
        title { (title) " · Dandori" }
    }
}

/// Why a request came to nothing. The script shows `message` in place, keeping what was typed.
pub fn notice(title: &str, message: &str) -> Page {
    let advice = html! {
        p #message { (message) }
        .row {
            a.button href=(link::WORKFLOWS) { "Go to workflows" }
            a.button href=(link::DATASETS) { "Go to datasets" }
        }
    };
    bare(title, advice)
}

/// What a form has done. The script goes straight on to `address`, and shows `message` there.
pub fn confirmation(message: &str, address: &str) -> Page {
    bare("Done", html! { p #message { (message) } a #onward .button href=(address) { "Go on" } })
}

fn bare(title: &str, advice: Markup) -> Page {
    let body = html! { h1.unseen { "Notice" } section.card { (parts::empty(title, advice)) } };
    Page { title: title.into(), section: None, live: None, home: None, body }
}
