//! Holds each request that got in against its rule, and records the refusals.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use dandori_engine::access::Address;
use http::Uri;
use percent_encoding::percent_decode_str;
use serde_json::value::RawValue;

use super::Principal;
use super::rules::Rule;
use crate::App;
use crate::app::machine_arn;
use crate::error::Error;

/// A request that got in, before its rule is known.
#[derive(Clone)]
pub(crate) struct Visit {
    /// The server's own, which no route may have.
    server: App,
    principal: Arc<Principal>,
    address: Address,
    body: Bytes,
}

/// Marks a response whose request changed nothing, so that it may be dropped when memory is short.
#[derive(Clone)]
pub(crate) struct OnlyRead;

impl Visit {
    pub fn new(server: App, principal: Arc<Principal>, address: Address, body: Bytes) -> Self {
        Self { server, principal, address, body }
    }

    /// The server as this caller may use it for a request with this rule.
    pub fn enter(&self, rule: Rule) -> Result<App, Error> {
        self.principal.permit(rule)?;
        Ok(match self.principal.actor(rule, self.address) {
            Some(actor) => self.server.acting_for(actor),
            None => self.server.clone(),
        })
    }

    pub async fn record_refusal(&self, rule: Rule, uri: &Uri, reason: &str) {
        if let Some(actor) = self.principal.actor(rule, self.address) {
            self.server.engine.record_refusal(&actor, &self.target(rule, uri), reason).await;
        }
    }

    /// What a refused request was about, as far as its address or its fields tell.
    fn target(&self, rule: Rule, uri: &Uri) -> String {
        let fields = self.fields(uri);
        let field = |is_wanted: &dyn Fn(&str) -> bool| {
            fields.iter().find(|(name, _)| is_wanted(name)).map(|(_, value)| value.clone())
        };
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let in_path = match Vec::from_iter(uri.path().split('/'))[..] {
            ["", "api", "v1", "machines", name, ..] => Some(decoded(name)),
            ["", "api", "v1", _, arn, ..] if arn.starts_with("arn") => Some(decoded(arn)),
            _ => None,
        };
        let is_deploy = rule.action.ends_with("StateMachine");
        let subject = in_path
            .or_else(|| {
                field(&|name| name == "arn" || (name.ends_with("Arn") && name != "roleArn"))
            })
            .or_else(|| field(&|name| name == "machine" || (name == "name" && is_deploy)));
        subject.map_or_else(|| decoded(uri.path()), |it| machine_arn(&self.server, it))
    }

    /// The texts in the query string, and in the body if that is a form or a JSON object.
    fn fields(&self, uri: &Uri) -> Vec<(String, String)> {
        let form = |text| url::form_urlencoded::parse(text).into_owned();
        let mut fields = Vec::from_iter(form(uri.query().unwrap_or_default().as_bytes()));
        match serde_json::from_slice::<BTreeMap<String, &RawValue>>(&self.body) {
            Ok(members) => fields.extend(members.into_iter().filter_map(|(name, value)| {
                serde_json::from_str(value.get()).ok().map(|text: String| (name, text))
            })),
            Err(_) => fields.extend(form(&self.body[..])),
        }
        fields
    }
}
