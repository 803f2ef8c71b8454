//! CloudFormation's functions and conditions.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use dandori_asl::as_text;
use dandori_asl::source::Lack;
use dandori_asl::source::placeholder;
use serde_json::Value;

use super::{Resource, Stack, is_known};
use crate::Options;

/// References can be circular or multiply, so their depth and their total size are bounded.
const MAX_INDIRECTIONS: usize = 24;
const MAX_RESOLVED_BYTES: usize = 64 * placeholder::MAX_GROWTH_BYTES;
const DYNAMIC_REFERENCE: &str = "{{resolve:";
const NO_VALUE: &str = "${AWS::NoValue}";

/// Evaluates the templates of one app.
pub(crate) struct Evaluator<'a> {
    pub stacks: &'a [Stack],
    pub options: &'a Options,
    /// Pseudo parameters, and what the user gave.
    pub values: BTreeMap<String, Value>,
    indirections: Cell<usize>,
    resolved_bytes: Cell<usize>,
    lacking: RefCell<BTreeMap<String, Lack>>,
}

/// An [`Evaluator`] at work in one stack.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub evaluator: &'a Evaluator<'a>,
    pub index: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(stacks: &'a [Stack], options: &'a Options) -> Self {
        let region = stacks.iter().find_map(|stack| stack.region.as_deref());
        let lacking = stacks.iter().flat_map(|stack| stack.lacking.clone()).collect();
        Self {
            stacks,
            options,
            values: options.values_in(region),
            indirections: Cell::new(0),
            resolved_bytes: Cell::new(0),
            lacking: RefCell::new(lacking),
        }
    }

    pub fn scope(&'a self, index: usize) -> Scope<'a> {
        Scope { evaluator: self, index }
    }

    pub fn scopes(&'a self) -> impl Iterator<Item = Scope<'a>> {
        (0..self.stacks.len()).map(|index| self.scope(index))
    }

    /// The placeholders in a resolved text that evaluation put there.
    pub fn lacking_in(&self, text: &str) -> BTreeMap<String, Lack> {
        let lacking = self.lacking.borrow();
        let made = placeholder::all(text).filter_map(|(name, _)| lacking.get_key_value(name));
        made.map(|(name, why)| (name.clone(), *why)).collect()
    }
}

impl<'a> Scope<'a> {
    pub fn stack(self) -> &'a Stack {
        &self.evaluator.stacks[self.index]
    }

    /// The first of these properties that a resource has, resolved; or null.
    pub fn property(self, resource: &Resource, keys: &[&str]) -> Value {
        let values = keys.iter().filter_map(|key| resource.properties.get(key));
        values.map(|it| self.resolve(it)).find(|it| it != NO_VALUE).unwrap_or_default()
    }

    /// Whether a resource is created. The error names a condition that cannot be decided.
    pub fn exists(self, resource: &Resource) -> Result<bool, String> {
        let holds = |name: &String| self.condition(name).ok_or_else(|| name.clone());
        resource.condition.as_ref().map_or(Ok(true), holds)
    }

    pub fn resolve(self, value: &Value) -> Value {
        if !self.spend(0) {
            return self.lack("TemplateTooLarge", Lack::Undeclared);
        }
        let resolved = match (value, self.call(value)) {
            (_, Some((function, argument))) => self
                .apply(function, argument)
                .unwrap_or_else(|| self.lack(&format!("Fn::{function}"), Lack::UntilDeployed)),
            (Value::Array(items), _) => {
                items.iter().map(|it| self.resolve(it)).filter(|it| it != NO_VALUE).collect()
            }
            (Value::Object(members), _) => {
                let members = members.iter().map(|(key, value)| match self.resolve(value) {
                    Value::String(text) if value.is_object() => {
                        (key.clone(), placeholder::typed(key, text))
                    }
                    resolved => (key.clone(), resolved),
                });
                members.filter(|(_, value)| value != NO_VALUE).collect()
            }
            (Value::String(text), _) => self.relocate(text).into(),
            (scalar, _) => scalar.clone(),
        };
        self.spend(resolved.as_str().map_or(0, str::len));
        match resolved.as_str().filter(|text| text.contains(DYNAMIC_REFERENCE)) {
            Some(text) => self.fill_dynamic_references(text).into(),
            None => resolved,
        }
    }

    /// Replaces each `{{resolve:SERVICE:KEY}}` whose key is known.
    fn fill_dynamic_references(self, text: &str) -> String {
        let mut pieces = text.split(DYNAMIC_REFERENCE);
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once("}}").filter(|(reference, _)| !reference.contains("${")) {
                Some((reference, rest)) => filled.extend([&as_text(&self.stored(reference)), rest]),
                None => filled.extend([DYNAMIC_REFERENCE, piece]),
            }
        }
        filled
    }

    /// Accounts for one value with this much text, and tells whether there is room left.
    pub(super) fn spend(self, bytes: usize) -> bool {
        let spent = &self.evaluator.resolved_bytes;
        spent.set(spent.get().saturating_add(bytes).saturating_add(size_of::<Value>()));
        spent.get() < MAX_RESOLVED_BYTES
    }

    /// The function and its argument, if the value is a call.
    pub fn call(self, value: &Value) -> Option<(&str, &Value)> {
        let (key, argument) = value.as_object().filter(|it| it.len() == 1)?.iter().next()?;
        // YAML's `!Sub` reads as the key `Sub`, which a definition may also have for its own ends.
        let is_short = match key.as_str() {
            "Ref" => true,
            _ if self.stack().document.is_json => false,
            "Sub" | "GetAtt" | "ImportValue" | "ToJsonString" | "Base64" | "GetAZs" => true,
            "Join" | "If" | "FindInMap" | "Select" | "Split" | "Cidr" => argument.is_array(),
            "Transform" => argument.get("Name").is_some(),
            "GetStackOutput" => argument.is_object(),
            _ => false,
        };
        Some((if is_short { key } else { key.strip_prefix("Fn::")? }, argument))
    }

    fn apply(self, function: &str, argument: &Value) -> Option<Value> {
        if function == "If" {
            let name = argument[0].as_str()?;
            return Some(match self.condition(name) {
                Some(holds) => self.resolve(&argument[if holds { 1 } else { 2 }]),
                None => self.lack(name, Lack::UntilDeployed),
            });
        }
        let argument = self.resolve(argument);
        // A function that lacks a value is named after it, so that --set can supply that one.
        self.compute(function, &argument).or_else(|| {
            let text = argument.to_string();
            placeholder::all(&text).next().map(|(_, span)| text[span].into())
        })
    }

    fn compute(self, function: &str, argument: &Value) -> Option<Value> {
        let text = |index: usize| argument.get(index).map(as_text);
        let known = |index: usize| text(index).filter(|it| is_known(it));
        Some(match function {
            "Ref" => self.reference(argument.as_str().filter(|it| is_known(it))?),
            "GetAtt" => {
                let parts: Vec<String> = super::items(argument).iter().map(as_text).collect();
                self.reference(Some(&parts.join(".")).filter(|it| is_known(it))?)
            }
            "ImportValue" => self.import(Some(&as_text(argument)).filter(|it| is_known(it))?),
            "GetStackOutput" => {
                let text = |key: &str| super::known_text(&argument[key]);
                self.stack_output(&text("StackName")?, &text("OutputName")?)
            }
            "Sub" => {
                let template = argument.as_str().or(argument[0].as_str())?;
                let value = |name: &str| {
                    argument[1].get(name).cloned().unwrap_or_else(|| self.reference(name))
                };
                let filled = placeholder::fill(template, |name, _| Some(as_text(&value(name))));
                filled.replace("${!", "${").into()
            }
            "Join" => {
                let (separator, parts) = (text(0)?, argument[1].as_array()?);
                self.spend(separator.len().saturating_mul(parts.len())).then_some(())?;
                parts.iter().map(as_text).collect::<Vec<_>>().join(&separator).into()
            }
            "Split" => {
                let (separator, whole) = (known(0)?, known(1)?);
                whole.split(&separator).take_while(|_| self.spend(0)).collect()
            }
            "Select" => argument[1].get(text(0)?.parse::<usize>().ok()?)?.clone(),
            "FindInMap" => {
                let entry = &self.stack().template["Mappings"][known(0)?][known(1)?];
                let found = entry.get(known(2)?).or(argument[3].get("DefaultValue"))?;
                self.indirectly(|| Some(self.resolve(found)))?
            }
            "Length" => argument.as_array()?.len().into(),
            "ToJsonString" => argument.to_string().into(),
            _ => return None,
        })
    }

    /// Follows a reference, unless too many are being followed already.
    pub(super) fn indirectly<T>(self, follow: impl FnOnce() -> Option<T>) -> Option<T> {
        let indirections = &self.evaluator.indirections;
        let depth = indirections.replace(indirections.get() + 1);
        let result = (depth < MAX_INDIRECTIONS && self.spend(0)).then(follow).flatten();
        indirections.set(depth);
        result
    }

    fn condition(self, name: &str) -> Option<bool> {
        // A parameter may have a condition's name, and then a value that is not for the condition.
        let is_parameter = self.stack().template["Parameters"].get(name).is_some();
        match self.evaluator.values.get(name).filter(|_| !is_parameter) {
            Some(given) => as_text(given).parse().ok(),
            None => self.indirectly(|| self.holds(&self.stack().template["Conditions"][name])),
        }
    }

    fn holds(self, condition: &Value) -> Option<bool> {
        let Some((key, argument)) = super::members(condition).next() else {
            return as_text(condition).parse().ok();
        };
        // One operand can decide the matter though the others are unknown.
        let any_is = |wanted: bool| {
            let operands: Vec<_> = argument.as_array()?.iter().map(|it| self.holds(it)).collect();
            let is_found = operands.contains(&Some(wanted));
            (is_found || !operands.contains(&None)).then_some(is_found)
        };
        let known = |index: usize| {
            let value = self.resolve(&argument[index]);
            if value == NO_VALUE { Some(String::new()) } else { super::known_text(&value) }
        };
        match key.trim_start_matches("Fn::") {
            "Condition" => self.condition(argument.as_str()?),
            "Equals" => Some(known(0)? == known(1)?),
            "And" => any_is(false).map(|is_found| !is_found),
            "Or" => any_is(true),
            "Not" => any_is(true).map(|is_found| !is_found),
            _ => None,
        }
    }

    /// The placeholder for a value that there is none for.
    pub(super) fn lack(self, name: &str, why: Lack) -> Value {
        let name = name.replace(|it: char| !placeholder::is_name_character(it), "");
        let text = format!("${{{name}}}");
        self.evaluator.lacking.borrow_mut().entry(name).or_insert(why);
        text.into()
    }
}
