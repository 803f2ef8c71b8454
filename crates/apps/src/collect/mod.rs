//! Picks out of an app's stacks what can run here, and accounts for the rest.

mod functions;
mod machines;
mod resources;
mod routes;

use std::path::PathBuf;

use dandori_asl::as_text;
use dandori_asl::source::Unset;
use serde_json::Value;

pub(crate) use self::machines::{lone_definition, lone_machine};
use crate::files::Files;
use crate::template::{
    Evaluator, Kind, Resource, Scope, Stack, is_known, items, known_text, members,
};
use crate::{Activity, App, Declared, Ignored, Options, Tags, tools};

pub(crate) fn app(stacks: &[Stack], options: &Options, files: &Files) -> App {
    let evaluator = Evaluator::new(stacks, options);
    let mut app = App::default();
    for scope in evaluator.scopes() {
        app.ignored.extend(scope.stack().ignored.iter().cloned());
        for resource in scope.stack().resources.values() {
            Collector { app: &mut app, scope, resource, files }.collect();
        }
    }
    // These add to a machine or a bucket, which may be declared after them.
    for scope in evaluator.scopes() {
        for resource in scope.stack().resources.values().filter(|it| scope.exists(it) == Ok(true)) {
            let mut collector = Collector { app: &mut app, scope, resource, files };
            match resource.kind {
                Kind::MachineAlias | Kind::MachineVersion => collector.alias_or_version(),
                Kind::BucketNotifications => collector.bucket_notifications(),
                _ => {}
            }
        }
    }
    // What a user may want to act on comes last, where it is seen.
    app.ignored.sort_by_key(|it| !it.reason.ends_with(NO_EFFECT));
    app
}

/// Adds one resource to an app.
struct Collector<'a> {
    app: &'a mut App,
    scope: Scope<'a>,
    resource: &'a Resource,
    files: &'a Files,
}

impl Collector<'_> {
    fn collect(&mut self) {
        let (scope, resource) = (self.scope, self.resource);
        match scope.exists(resource) {
            Ok(true) => {}
            // A machine for another stage can still be checked, drawn and tested.
            _ if resource.kind == Kind::Machine
                && scope.evaluator.options.unset != Unset::Refused => {}
            Ok(false) => {
                let condition = resource.condition.as_deref().unwrap_or_default();
                return self.ignore(format!("the condition {condition} is false"));
            }
            // Guessing either way would be wrong for someone, so the machine reports it.
            Err(_) if resource.kind == Kind::Machine => {}
            Err(condition) => return self.ignore(undecided(&condition)),
        }
        match resource.kind {
            Kind::Machine => self.machine(),
            Kind::Activity => {
                let tags = self.tags();
                self.app.activities.push(Activity { name: scope.name(resource), tags });
            }
            Kind::Function => self.function(),
            Kind::Emulated(kind) => self.emulated(kind),
            Kind::Rule => self.rule(),
            Kind::Schedule => self.schedule(),
            Kind::Pipe => self.pipe(),
            Kind::EventSourceMapping => self.event_source_mapping(),
            Kind::Subscription => self.subscription(),
            Kind::Stack if scope.nested(resource).is_none() => {
                self.ignore("the nested stack's template is not a local file");
            }
            Kind::Other => self.ignore(no_effect(&resource.type_name)),
            // These count through what they belong to.
            Kind::Stack
            | Kind::Layer
            | Kind::FunctionAlias
            | Kind::FunctionVersion
            | Kind::MachineAlias
            | Kind::MachineVersion
            | Kind::BucketNotifications => {}
        }
    }

    fn declared(&self) -> Declared {
        let (stack, resource) = (self.scope.stack(), self.resource);
        let key = stack.synonyms.iter().find(|(_, id)| **id == resource.id);
        Declared {
            stack: stack.name.clone(),
            logical_id: resource.id.clone(),
            construct_id: key.map(|(key, _)| key.clone()).or_else(|| resource.construct_id()),
            is_named: self.scope.given_name(resource).is_some(),
        }
    }

    fn property(&self, keys: &[&str]) -> Value {
        self.scope.property(self.resource, keys)
    }

    fn text(&self, keys: &[&str]) -> Option<String> {
        known_text(&self.property(keys))
    }

    fn ignore(&mut self, reason: impl Into<String>) {
        self.ignore_part(self.resource.id.clone(), reason);
    }

    fn ignore_part(&mut self, subject: String, reason: impl Into<String>) {
        self.app.ignored.push(Ignored { subject, reason: reason.into() });
    }

    /// SAM writes tags as a map, and CloudFormation as a list of pairs.
    fn tags(&mut self) -> Tags {
        let written = self.property(&["Tags"]);
        let pair = |tag: &Value| (as_text(&tag["Key"]), as_text(&tag["Value"]));
        let mut tags: Tags = match written.is_array() {
            true => items(&written).iter().map(pair).collect(),
            false => members(&written).map(|(key, value)| (key.clone(), as_text(value))).collect(),
        };
        for (key, value) in tags.extract_if(.., |_, value| !is_known(value)) {
            let subject = format!("the tag {key} of {}", self.resource.id);
            self.ignore_part(subject, format!("{value} has no value"));
        }
        tags
    }

    /// What CDK copied an asset from, if that is wanted and known. Any other path stays as it is.
    fn original(&mut self, path: PathBuf) -> PathBuf {
        let originals = self.scope.evaluator.options.originals.as_ref();
        let Some(originals) = originals.filter(|_| tools::is_asset(&path)) else { return path };
        originals.of(&path).unwrap_or_else(|| {
            let reason = "they take effect after `cdk synth`: no source is the same as the asset";
            self.ignore_part(format!("edits to {}", self.resource.id), reason);
            path
        })
    }
}

const NO_EFFECT: &str = "no effect here";

/// An app has many such resources, so those of one service share a reason.
fn no_effect(type_name: &str) -> String {
    if type_name.starts_with("AWS::IAM::")
        || type_name.ends_with("Policy")
        || type_name.ends_with("Permission")
    {
        return format!("IAM permissions have {NO_EFFECT}");
    }
    match type_name.split("::").collect::<Vec<_>>()[..] {
        ["Custom", ..] => format!("custom resources have {NO_EFFECT}"),
        ["AWS", service @ ("ApiGateway" | "ApiGatewayV2" | "EC2" | "CloudWatch" | "Logs"), _] => {
            format!("{service} has {NO_EFFECT}")
        }
        _ => format!("{type_name} has {NO_EFFECT}"),
    }
}

fn undecided(condition: &str) -> String {
    format!(
        "the condition {condition} depends on a value that is not known: give its parameters with \
         --set, or say --set {condition}=true"
    )
}
