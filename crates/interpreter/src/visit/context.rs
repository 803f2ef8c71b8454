//! The context object and the variables, built and looked up only when an expression asks.

use std::cell::RefCell;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use dandori_asl::{Document, Edition, Environment, Kind, Pattern, Payload};
use serde_json::{Value, json};

use super::Visit;
use crate::frame::Redrive;
use crate::history::Fields;
use crate::tree::Tree;
use crate::{FrameId, Item, Timestamp};

/// `$$.Map.Item.Source` when there is no `ItemReader`.
pub(crate) const STATE_DATA: &str = "STATE_DATA";

/// Where a visit stands in its execution.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub entered_event: u64,
    pub entered_at: Timestamp,
    pub retry_count: u32,
    pub redrive: Option<Redrive>,
}

/// A frame's own variables, and the way to those of the frames around it.
#[derive(Clone, Copy)]
pub(crate) struct Scopes<'a> {
    pub own: &'a [(Arc<str>, Payload)],
    pub outer: Option<(&'a Tree, FrameId)>,
}

impl<'a> Scopes<'a> {
    pub fn find(self, name: &str) -> Option<&'a Payload> {
        if let Some((_, value)) = self.own.iter().find(|(own, _)| **own == *name) {
            return Some(value);
        }
        let (tree, id) = self.outer?;
        let node = tree.get(id)?;
        Self { own: &node.variables, outer: node.parent.map(|parent| (tree, parent.frame)) }
            .find(name)
    }
}

/// `$$.Map.Item`.
#[derive(Clone, Copy)]
pub(crate) struct MapItem<'a> {
    pub index: u64,
    pub key: Option<&'a str>,
    pub value: &'a Value,
    pub source: &'a str,
}

impl<'a> MapItem<'a> {
    /// An element of an array in the state's own data.
    pub fn element(index: u64, value: &'a Value) -> Self {
        Self { index, key: None, value, source: STATE_DATA }
    }

    pub fn of(index: u64, item: &'a Item) -> Self {
        Self { index, key: item.key.as_deref(), value: item.value.value(), source: &item.source }
    }

    fn to_json(self) -> Value {
        let mut item = json!({ "Index": self.index, "Value": self.value, "Source": self.source });
        if let Some(key) = self.key {
            item["Key"] = key.into();
        }
        item
    }
}

/// TestState's part in a visit.
pub(crate) struct Inspector {
    /// Stands in for the context object.
    pub context: Option<Value>,
    /// Becomes `inspectionData`.
    pub notes: RefCell<Fields>,
}

impl Inspector {
    /// What AWS calls the tested state in the context object, whatever its name.
    pub const STATE_NAME: &str = "StateName";
}

impl Visit<'_> {
    fn own_context(&self, with_input: bool) -> Value {
        let Self { identity, moment, state, .. } = self;
        let mut execution = json!({ "Id": identity.arn });
        if with_input {
            execution["Input"] = identity.input.value().clone();
        }
        execution["StartTime"] = identity.started.to_string().into();
        execution["Name"] = identity.name.as_str().into();
        execution["RoleArn"] = Some(&*identity.role_arn).filter(|arn| !arn.is_empty()).into();
        if !identity.express {
            execution["RedriveCount"] = moment.redrive.map_or(0, |redrive| redrive.count).into();
        }
        if let Some(redrive) = moment.redrive {
            execution["RedriveTime"] = redrive.at.to_string().into();
        }

        let name = if self.inspector.is_some() { Inspector::STATE_NAME } else { &state.name };
        let mut context = json!({
            "Execution": null,
            "StateMachine": { "Id": identity.machine_arn, "Name": identity.machine_name() },
            "State": { "Name": name, "EnteredTime": moment.entered_at.to_string() },
        });
        context["Execution"] = execution;
        if matches!(state.kind, Kind::Task(_) | Kind::Parallel(_) | Kind::Map(_)) {
            context["State"]["RetryCount"] = moment.retry_count.into();
        }
        if let (Kind::Task(task), Some(attempt)) = (&state.kind, self.attempt)
            && task.resource.pattern() != Pattern::RequestResponse
        {
            context["Task"] = json!({ "Token": (self.world.token)(attempt) });
        }
        context
    }
}

impl Environment for Visit<'_> {
    fn context(&self, with_input: bool) -> Value {
        let given = self.inspector.and_then(|inspector| inspector.context.clone());
        let mut context = given.unwrap_or_else(|| self.own_context(with_input));
        if let (Some(item), Some(context)) = (self.item, context.as_object_mut()) {
            context.insert("Map".into(), Value::from_iter([("Item", item.to_json())]));
        }
        context
    }

    fn execution_input(&self) -> Option<Document<'_>> {
        self.inspector.is_none().then_some(Document::Payload(&self.identity.input))
    }

    fn variable(&self, name: &str) -> Option<Document<'_>> {
        self.scopes.find(name).map(Document::Payload)
    }

    fn now(&self) -> DateTime<Utc> {
        self.world.now.to_datetime()
    }

    fn random(&self) -> u64 {
        self.random.bits()
    }

    fn edition(&self) -> Edition {
        self.state.edition
    }

    fn count_work(&self, units: usize) {
        self.work.set(self.work.get().saturating_add(units));
    }
}
