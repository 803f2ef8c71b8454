//! State machines in SAM and CloudFormation templates, CDK's synthesized ones included.
//!
//! What cannot be known without deploying becomes a `${Name}` placeholder, so that it is reported,
//! and can be set, like any other.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use serde_json::{Map, Value};

use super::document::Document;
use super::substitute::{MAX_GROWTH_BYTES, Values, as_text, fill, first_name, typed};
use crate::{json, place};

const MACHINE_TYPES: [&str; 2] =
    ["AWS::Serverless::StateMachine", "AWS::StepFunctions::StateMachine"];
const DEFINITION_KEYS: [&str; 4] =
    ["Definition", "DefinitionString", "DefinitionUri", "DefinitionS3Location"];
#[rustfmt::skip]
const FUNCTIONS: [&str; 10] =
    ["Sub", "GetAtt", "Join", "If", "FindInMap", "Select", "Split", "ImportValue", "ToJsonString", "Transform"];

/// References can be circular or multiply, so their depth and their total size are bounded.
const MAX_INDIRECTIONS: usize = 16;
const MAX_RESOLVED_BYTES: usize = 64 * MAX_GROWTH_BYTES;

pub(super) struct Stack<'a> {
    template: &'a Value,
    resources: &'a Map<String, Value>,
    /// YAML's `!Sub` is read as the key `Sub`.
    has_short_forms: bool,
    values: &'a Values,
    indirections: Cell<usize>,
    resolved_bytes: Cell<usize>,
    /// The placeholders made for the machine that is being resolved.
    deferred: RefCell<HashSet<String>>,
}

pub(super) struct Declared<'a> {
    pub logical_id: &'a str,
    pub name: String,
    pub express: bool,
    /// The property that gives the definition.
    pub pointer: String,
    pub body: Body,
    pub substitutions: Values,
    /// The placeholders that stand for what only a deployment knows.
    pub deferred: HashSet<String>,
}

pub(super) enum Body {
    Inline(Value),
    Text(String),
    File(String),
    Unavailable(String),
}

impl<'a> Stack<'a> {
    /// `None` unless the document is a template.
    pub fn new(document: &'a Document, values: &'a Values) -> Option<Self> {
        let template = &document.value;
        let resources =
            template["Resources"].as_object().filter(|_| template.get("States").is_none())?;
        let (indirections, resolved_bytes, deferred) = Default::default();
        Some(Self {
            template,
            resources,
            has_short_forms: !document.is_json,
            values,
            indirections,
            resolved_bytes,
            deferred,
        })
    }

    pub fn machines(&self) -> impl Iterator<Item = Declared<'a>> {
        let machines = self
            .resources
            .iter()
            .filter(|(_, resource)| MACHINE_TYPES.iter().any(|it| resource["Type"] == *it));
        machines.map(|(logical_id, resource)| {
            let properties = &resource["Properties"];
            let key = DEFINITION_KEYS
                .into_iter()
                .find(|key| properties.get(key).is_some())
                .unwrap_or_default();
            let own = properties["DefinitionSubstitutions"].as_object().into_iter().flatten();
            let mut substitutions: Values =
                own.map(|(name, value)| (name.clone(), self.resolve(value))).collect();
            substitutions.extend(self.values.clone());
            Declared {
                logical_id,
                name: self.local_name(logical_id, &["Name", "StateMachineName"]),
                express: ["Type", "StateMachineType"]
                    .iter()
                    .any(|key| self.resolve(&properties[key]) == "EXPRESS"),
                pointer: format!("/Resources/{}/Properties/{key}", place::escape(logical_id)),
                body: match self.call(&properties[key]) {
                    Some(("Transform", call)) if call["Name"] == "AWS::Include" => {
                        body("DefinitionUri", self.resolve(&call["Parameters"]["Location"]))
                    }
                    _ => body(key, self.resolve(&properties[key])),
                },
                substitutions,
                deferred: self.deferred.take(),
            }
        })
    }

    fn resolve(&self, value: &Value) -> Value {
        if !self.spend(0) {
            return placeholder("TemplateTooLarge");
        }
        let resolved = match value {
            Value::Array(items) => {
                return items
                    .iter()
                    .map(|it| self.resolve(it))
                    .filter(|it| !is_no_value(it))
                    .collect();
            }
            Value::Object(fields) => match self.call(value) {
                Some((name, argument)) => {
                    self.apply(name, argument).unwrap_or_else(|| self.defer(&format!("Fn::{name}")))
                }
                None => {
                    let fields = fields.iter().map(|(key, value)| match self.resolve(value) {
                        Value::String(text) if value.is_object() => (key.clone(), typed(key, text)),
                        resolved => (key.clone(), resolved),
                    });
                    return fields.filter(|(_, value)| !is_no_value(value)).collect();
                }
            },
            scalar => scalar.clone(),
        };
        self.spend(json::weight(&resolved));
        resolved
    }

    /// Whether there is room left.
    fn spend(&self, bytes: usize) -> bool {
        self.resolved_bytes.set(self.resolved_bytes.get().saturating_add(bytes));
        self.resolved_bytes.get() < MAX_RESOLVED_BYTES
    }

    /// The function and its argument, if the value is a call.
    fn call<'v>(&self, value: &'v Value) -> Option<(&'v str, &'v Value)> {
        let (key, argument) =
            value.as_object().filter(|fields| fields.len() == 1)?.iter().next()?;
        let is_short = key == "Ref" || (self.has_short_forms && FUNCTIONS.contains(&key.as_str()));
        Some((if is_short { key } else { key.strip_prefix("Fn::")? }, argument))
    }

    fn apply(&self, function: &str, argument: &Value) -> Option<Value> {
        if function == "If" {
            let name = argument[0].as_str()?;
            let branch = self
                .condition(name)
                .map(|holds| self.resolve(&argument[if holds { 1 } else { 2 }]));
            return Some(branch.unwrap_or_else(|| self.defer(name)));
        }
        let argument = self.resolve(argument);
        // A function that lacks a value is named after it, so that --set can supply that one.
        self.compute(function, &argument)
            .or_else(|| first_name(&argument.to_string()).map(placeholder))
    }

    fn compute(&self, function: &str, argument: &Value) -> Option<Value> {
        let text = |index: usize| argument.get(index).map(as_text);
        Some(match function {
            "Ref" => self.reference(argument.as_str()?),
            "GetAtt" => self.reference(
                &argument
                    .as_str()
                    .map(str::to_owned)
                    .or_else(|| Some(text(0)? + "." + &text(1)?))?,
            ),
            "ImportValue" => {
                let name = as_text(argument)
                    .replace(|c: char| !c.is_ascii_alphanumeric() && !"-:".contains(c), "");
                self.values.get(&name).cloned().unwrap_or_else(|| self.defer(&name))
            }
            "Sub" => {
                let template = argument.as_str().or(argument[0].as_str())?;
                let value = |name: &str| {
                    argument[1].get(name).cloned().unwrap_or_else(|| self.reference(name))
                };
                fill(template, |name, _| Some(as_text(&value(name)))).replace("${!", "${").into()
            }
            "Join" => {
                let (separator, parts) = (text(0)?, argument[1].as_array()?);
                self.spend(separator.len().saturating_mul(parts.len())).then_some(())?;
                parts.iter().map(as_text).collect::<Vec<_>>().join(&separator).into()
            }
            "Split" => text(1).filter(|text| !text.contains("${"))?.split(&text(0)?).collect(),
            "Select" => argument[1].get(text(0)?.parse::<usize>().ok()?)?.clone(),
            "FindInMap" => self.template["Mappings"][text(0)?][text(1)?].get(text(2)?)?.clone(),
            "ToJsonString" => argument.to_string().into(),
            _ => return None,
        })
    }

    fn indirectly<T>(&self, follow: impl FnOnce() -> Option<T>) -> Option<T> {
        let depth = self.indirections.replace(self.indirections.get() + 1);
        let result =
            (depth < MAX_INDIRECTIONS && self.spend(size_of::<Value>())).then(follow).flatten();
        self.indirections.set(depth);
        result
    }

    fn condition(&self, name: &str) -> Option<bool> {
        match self.values.get(name) {
            Some(given) => as_text(given).parse().ok(),
            None => self.indirectly(|| self.holds(&self.template["Conditions"][name])),
        }
    }

    fn holds(&self, condition: &Value) -> Option<bool> {
        let (key, argument) = condition.as_object()?.iter().next()?;
        let operands =
            || argument.as_array()?.iter().map(|it| self.holds(it)).collect::<Option<Vec<_>>>();
        let known = |index: usize| {
            Some(as_text(&self.resolve(&argument[index]))).filter(|text| !text.contains("${"))
        };
        match key.trim_start_matches("Fn::") {
            "Condition" => self.condition(argument.as_str()?),
            "Equals" => Some(known(0)? == known(1)?),
            "And" => Some(!operands()?.contains(&false)),
            "Or" => Some(operands()?.contains(&true)),
            "Not" => Some(!operands()?.contains(&true)),
            _ => None,
        }
    }

    /// The value of `Name` or `Name.Attribute`.
    fn reference(&self, name: &str) -> Value {
        let parameter = &self.template["Parameters"][name];
        // The default of an SSM parameter is where to look, not the value.
        let is_stored = parameter["Type"]
            .as_str()
            .is_some_and(|kind| kind.starts_with("AWS::SSM::Parameter::Value"));
        let default = parameter.get("Default").filter(|_| !is_stored);
        let known =
            self.values.get(name).or(default).map(|value| match parameter["Type"].as_str() {
                Some("CommaDelimitedList") => as_text(value).split(',').map(str::trim).collect(),
                _ => as_text(value).into(),
            });
        known.or_else(|| self.indirectly(|| self.attribute(name)).map(Value::from)).unwrap_or_else(
            || {
                let id = name.split('.').next().unwrap_or(name);
                let is_declared = self.resources.contains_key(id)
                    || parameter.is_object()
                    || id.starts_with("AWS::");
                // SAM adds resources of its own, such as `ServerlessRestApi` and each function's role.
                let is_generated = self.template.get("Transform").is_some()
                    && (id.starts_with("Serverless") || id.ends_with("Role"));
                if is_declared || is_generated { self.defer(name) } else { placeholder(name) }
            },
        )
    }

    fn defer(&self, name: &str) -> Value {
        self.deferred.borrow_mut().insert(name.to_owned());
        placeholder(name)
    }

    /// Functions, machines and activities run here by name, so their logical ids will do for one.
    /// Anything else is known only if the template names it.
    fn attribute(&self, reference: &str) -> Option<String> {
        let (id, attribute) = reference.split_once('.').unwrap_or((reference, "Ref"));
        let [partition, region, account] = ["AWS::Partition", "AWS::Region", "AWS::AccountId"]
            .map(|name| as_text(&self.reference(name)));
        let arn = |service: &str, rest: String| {
            format!("arn:{partition}:{service}:{region}:{account}:{rest}")
        };
        let resource = self.resources.get(id)?;
        let kind = resource["Type"].as_str()?.rsplit("::").next()?;
        let name = || match kind {
            "Function" => Some(self.local_name(id, &["FunctionName"])),
            "StateMachine" | "Activity" => Some(self.local_name(id, &["Name", "StateMachineName"])),
            _ => {
                self.given_name(id, &["TableName", "BucketName", "QueueName", "TopicName", "Name"])
            }
        };
        Some(match (kind, attribute) {
            ("Function", "Arn" | "Alias" | "Version") => {
                arn("lambda", format!("function:{}", name()?))
            }
            ("Alias" | "Version", "Ref" | "AliasArn" | "FunctionArn") => {
                let function = as_text(&self.resolve(resource["Properties"].get("FunctionName")?));
                arn("lambda", format!("function:{}", function.rsplit("function:").next()?))
            }
            ("StateMachine", "Ref" | "Arn") => arn("states", format!("stateMachine:{}", name()?)),
            ("Activity", "Ref" | "Arn") => arn("states", format!("activity:{}", name()?)),
            ("Table" | "SimpleTable", "Arn") => arn("dynamodb", format!("table/{}", name()?)),
            ("Bucket", "Arn") => format!("arn:{partition}:s3:::{}", name()?),
            ("Queue", "Ref" | "QueueUrl") => {
                format!("https://sqs.{region}.amazonaws.com/{account}/{}", name()?)
            }
            ("Queue", "Arn") => arn("sqs", name()?),
            ("Topic", "Ref" | "TopicArn") => arn("sns", name()?),
            ("EventBus", "Arn") => arn("events", format!("event-bus/{}", name()?)),
            ("Function" | "Table" | "SimpleTable" | "Bucket" | "EventBus", "Ref")
            | (_, "Name" | "QueueName" | "TopicName") => name()?,
            _ => return None,
        })
    }

    fn given_name(&self, id: &str, keys: &[&str]) -> Option<String> {
        let name = keys.iter().find_map(|key| self.resources.get(id)?["Properties"].get(key))?;
        Some(as_text(&self.resolve(name)))
    }

    fn local_name(&self, id: &str, keys: &[&str]) -> String {
        self.given_name(id, keys)
            .filter(|name| !name.contains("${"))
            .unwrap_or_else(|| id.to_owned())
    }
}

fn placeholder(name: &str) -> Value {
    format!("${{{name}}}").into()
}

fn is_no_value(value: &Value) -> bool {
    value == "${AWS::NoValue}"
}

fn body(key: &str, value: Value) -> Body {
    let is_asset = value["Bucket"].as_str().is_some_and(|bucket| bucket.starts_with("cdk-"));
    match (key, value) {
        ("", _) => Body::Unavailable("The state machine has no definition".to_owned()),
        ("Definition" | "DefinitionString", Value::String(text)) => Body::Text(text),
        ("Definition", value) => Body::Inline(value),
        (_, Value::String(path)) if !path.starts_with("s3://") => Body::File(path),
        // CDK keeps a copy of each asset beside the template.
        (_, location) if is_asset => Body::File(format!("asset.{}", as_text(&location["Key"]))),
        (_, location) => {
            Body::Unavailable(format!("The definition is not a local file: {location}"))
        }
    }
}
