//! Who is signed in, as the top bar shows it.

use maud::{Markup, html};

use crate::glyph::Glyph;
use crate::link;

/// The key or the person that a page is for.
#[derive(Clone, Debug)]
pub struct Account {
    /// Such as `key:deploys` or `user:ana@example.com`.
    pub who: String,
    /// Each role, with the machines that it is for unless it is for all.
    pub roles: Vec<(&'static str, Option<Vec<String>>)>,
    pub is_admin: bool,
    /// Where a person signs out. A key's cookie is simply dropped.
    pub sign_out_url: Option<String>,
}

impl Account {
    pub(crate) fn menu(&self) -> Markup {
        let (kind, name) = self.who.split_once(':').unwrap_or(("", &self.who));
        let mut roles = Vec::from_iter(self.roles.iter().map(|(role, _)| *role));
        roles.sort_unstable();
        roles.dedup();
        html! {
            button #signed-in type="button" popovertarget="account" {
                (Glyph::Person) span.unseen { "Signed in as " } span.name { (name) } " " span.name.soft { (roles.join(", ")) }
            }
            div #account popover="auto" role="dialog" aria-label="Account" { .stack {
                h2.long { @if kind == "key" { "Signed in with the key " } @else { "Signed in as " } (name) }
                @for (role, machines) in &self.roles {
                    p.long {
                        span.badge { (role) } " for "
                        @match machines.as_deref() {
                            None => "every workflow",
                            Some([]) => "no workflow",
                            Some(patterns) => code { (patterns.join(", ")) },
                        }
                    }
                }
                @if self.roles.is_empty() { p { "None of your groups has a role on this server." } }
                form.row method="post" action=(link::SIGN_OUT) {
                    @match &self.sign_out_url {
                        Some(url) => a.button href=(url) { "Sign out" },
                        None => button { "Sign out" },
                    }
                    button type="button" popovertarget="account" popovertargetaction="hide" { "Close" }
                }
            } }
        }
    }
}
