//! Callers, their roles, and what each role may do.

use std::sync::Arc;

use dandori_engine::access::{AccessScope, Actor, Address};
use tokio_util::sync::CancellationToken;

use super::rules::Rule;
use crate::error::{Error, forbidden};
use crate::roles::{Grant, Right, Role};

/// Whoever a request is from. Every request that got in carries one as an extension.
#[derive(Debug)]
pub struct Principal {
    /// As the audit trail has it. A server without keys cannot tell its callers apart.
    pub who: Option<Arc<str>>,
    /// A key has one, and a person one for each of their groups.
    pub grants: Vec<Grant>,
    /// Fires when a reload takes this key away or changes its grant. Whatever outlasts a request,
    /// such as a worker's connection, must end then.
    pub revoked: CancellationToken,
    /// For a person, where the proxy signs them out.
    pub sign_out_url: Option<String>,
}

impl Principal {
    pub(crate) fn new(who: Option<String>, grants: Vec<Grant>) -> Self {
        let revoked = CancellationToken::new();
        Self { who: who.map(Into::into), grants, revoked, sign_out_url: None }
    }

    /// Whether it has this right for any machine at all.
    pub fn may(&self, right: Right) -> bool {
        self.grants.iter().any(|grant| grant.role.has(right))
    }

    /// The caller of one request, with the scopes of just those grants that allow it.
    pub(crate) fn actor(&self, rule: Rule, address: Address) -> Option<Actor> {
        let allowing = || self.grants.iter().filter(|grant| grant.role.has(rule.right));
        let scope = allowing().map(|grant| grant.scope.clone()).reduce(|all, it| all.union(&it));
        Some(Actor {
            who: self.who.clone()?,
            address: Some(address),
            action: rule.action,
            scope: scope.unwrap_or_else(AccessScope::nothing),
            is_worker: allowing().all(|grant| grant.role == Role::Worker),
        })
    }

    /// Refuses what none of its roles may do.
    pub(crate) fn permit(&self, rule: Rule) -> Result<(), Error> {
        if self.may(rule.right) {
            return Ok(());
        }
        let who = self.who.as_deref().unwrap_or_default();
        let held = Vec::from_iter(self.grants.iter().map(|grant| grant.role.name()));
        let needed = Role::ALL.into_iter().filter(|role| role.has(rule.right)).map(Role::name);
        let needed = Vec::from_iter(needed).join(" or ");
        let standing = match held.is_empty() {
            true => "is in no group that has a role here".to_owned(),
            false => format!("has the role {}", held.join(", ")),
        };
        Err(forbidden(format!("{} needs the role {needed}, and {who} {standing}", rule.action)))
    }
}
