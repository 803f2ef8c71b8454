//! What transforms do to a template before it is evaluated: `Fn::ForEach`, `AWS::Include`, and
//! SAM's `Globals`.

use dandori_asl::{Code, as_text};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::{Resource, Scope, is_known, members, step};
use crate::Error;
use crate::files::{self, Files};

/// Deeper than any one file may nest, so only files that include each other get here.
const MAX_DEPTH: usize = 160;

/// The expanded template without its resources, and those.
pub(super) fn template(
    scope: Scope,
    files: &Files,
) -> Result<(Value, IndexMap<String, Resource>), Error> {
    let (stack, expander) = (scope.stack(), Expander { scope, files });
    let mut template = Map::new();
    for (key, value) in members(&stack.template).filter(|(key, _)| *key != "Resources") {
        template.insert(key.clone(), expander.value(value, &step("", key), 0)?);
    }
    let template = Value::Object(template);
    let mut resources = IndexMap::new();
    for Member { key: id, value, pointer } in
        expander.members(&stack.template["Resources"], "/Resources", 0)?
    {
        let pointer = stack.pointers.get(&id).cloned().unwrap_or(pointer);
        let mut resource = Resource::new(id.clone(), value, pointer);
        if let Some(section) = resource.type_name.strip_prefix("AWS::Serverless::") {
            let globals = &template["Globals"][section];
            resource.properties = with_globals(scope, globals, resource.properties);
        }
        resources.insert(id, resource);
    }
    Ok((template, resources))
}

/// SAM merges maps, puts a global list before a local one, and otherwise lets the local value win.
fn with_globals(scope: Scope, global: &Value, local: Value) -> Value {
    let is_call = scope.call(global).is_some() || scope.call(&local).is_some();
    match (global, local) {
        (global, Value::Null) => global.clone(),
        (Value::Array(global), Value::Array(local)) => {
            global.iter().cloned().chain(local).collect()
        }
        (Value::Object(global), Value::Object(mut local)) if !is_call => {
            for (key, global) in global {
                let own = local.entry(key).or_insert(Value::Null);
                *own = with_globals(scope, global, own.take());
            }
            local.into()
        }
        (_, local) => local,
    }
}

struct Expander<'a> {
    scope: Scope<'a>,
    files: &'a Files,
}

/// An expanded member of an object, and where in the document it came from.
struct Member {
    key: String,
    value: Value,
    pointer: String,
}

impl Expander<'_> {
    fn value(&self, value: &Value, pointer: &str, depth: usize) -> Result<Value, Error> {
        if depth > MAX_DEPTH || !self.scope.spend(value.as_str().map_or(0, str::len)) {
            return Err(self.refuse(pointer, "its loops or includes do not end, or grow too large"));
        }
        match value {
            Value::Array(items) => {
                let expand =
                    |(index, item)| self.value(item, &format!("{pointer}/{index}"), depth + 1);
                items.iter().enumerate().map(expand).collect()
            }
            // An included definition is read later as a file, so that problems are placed in it.
            Value::Object(_)
                if pointer.ends_with("/Definition") && self.scope.call(value).is_some() =>
            {
                Ok(value.clone())
            }
            Value::Object(_) => {
                let members = self.members(value, pointer, depth + 1)?;
                Ok(members.into_iter().map(|member| (member.key, member.value)).collect())
            }
            scalar => Ok(scalar.clone()),
        }
    }

    fn members(&self, object: &Value, pointer: &str, depth: usize) -> Result<Vec<Member>, Error> {
        if depth > MAX_DEPTH {
            return Err(self.refuse(pointer, "its includes do not end"));
        }
        let mut expanded = Vec::new();
        for (key, value) in members(object) {
            let inner = step(pointer, key);
            if key.starts_with("Fn::ForEach::") {
                expanded.extend(self.repeat(value, &inner, depth + 1)?);
            } else if let Some(location) = self.included(key, value) {
                let path = files::beside(&self.scope.stack().path, &location);
                expanded.extend(self.members(
                    &self.files.document(&path)?.value,
                    &inner,
                    depth + 1,
                )?);
            } else {
                let value = self.value(value, &inner, depth)?;
                expanded.push(Member { key: key.clone(), value, pointer: inner });
            }
        }
        Ok(expanded)
    }

    /// The local file that this member includes, if it does.
    fn included(&self, key: &str, value: &Value) -> Option<String> {
        let is_include =
            key.trim_start_matches("Fn::") == "Transform" && value["Name"] == "AWS::Include";
        let location = is_include.then(|| self.scope.resolve(&value["Parameters"]["Location"]))?;
        location.as_str().filter(|it| !it.contains("://") && is_known(it)).map(str::to_owned)
    }

    /// `[identifier, collection, members]`.
    fn repeat(&self, call: &Value, pointer: &str, depth: usize) -> Result<Vec<Member>, Error> {
        let (Some(identifier), true) = (call[0].as_str(), call[2].is_object()) else {
            return Err(self.refuse(pointer, "Fn::ForEach takes a name, a list and a map"));
        };
        let collection = self.scope.resolve(&call[1]);
        let Some(collection) = collection.as_array() else {
            let why = format!(
                "the list of this Fn::ForEach is {}; give it a value with --set",
                as_text(&collection)
            );
            return Err(self.refuse(pointer, &why));
        };
        let mut expanded = Vec::new();
        for item in collection {
            let body = self.bind(&call[2], identifier, &as_text(item), false);
            expanded.extend(self.members(&body, &format!("{pointer}/2"), depth)?);
        }
        Ok(expanded)
    }

    /// Puts a loop's item wherever its identifier stands: in keys, `Ref`s and `Fn::Sub`s.
    fn bind(&self, value: &Value, identifier: &str, item: &str, is_in_sub: bool) -> Value {
        let fill = |text: &str| {
            let plain = item.replace(|it: char| !it.is_ascii_alphanumeric(), "");
            let (whole, stripped) = (format!("${{{identifier}}}"), format!("&{{{identifier}}}"));
            let uses = text.matches(&whole).count() + text.matches(&stripped).count();
            match self.scope.spend(uses.saturating_mul(item.len())) {
                true => text.replace(&whole, item).replace(&stripped, &plain),
                false => String::new(),
            }
        };
        match (value, self.scope.call(value)) {
            (_, Some(("Ref", name))) if name == identifier => item.into(),
            (Value::String(text), _) if is_in_sub => fill(text).into(),
            (Value::Array(items), _) => {
                items.iter().map(|it| self.bind(it, identifier, item, is_in_sub)).collect()
            }
            (Value::Object(members), call) => {
                let is_in_sub = matches!(call, Some(("Sub", _)));
                let bind = |value| self.bind(value, identifier, item, is_in_sub);
                members.iter().map(|(key, value)| (fill(key), bind(value))).collect()
            }
            (scalar, _) => scalar.clone(),
        }
    }

    fn refuse(&self, pointer: &str, why: &str) -> Error {
        let message = format!("The template cannot be expanded: {why}");
        self.scope.stack().document.problem(pointer, Code::UnresolvedSubstitution, message).into()
    }
}
