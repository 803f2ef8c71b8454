//! A `serverless.yml` with the step-functions plugin, rewritten as the SAM template that says the
//! same, with the logical ids that the framework would give.

mod events;
mod variables;

use std::path::Path;

use dandori_asl::as_text;
use dandori_asl::source::Document;
use serde_json::{Map, Value, json};

use self::variables::Variables;
use crate::files::Files;
use crate::template::{Stack, items, known_text, members, step};
use crate::{Error, Ignored, Options};

const DEFAULT_RUNTIME: &str = "nodejs20.x";
const DEFAULT_TIMEOUT_SECONDS: u64 = 6;

pub(super) fn is_service(document: &Document) -> bool {
    ["service", "provider"].iter().all(|key| document.value.get(key).is_some())
}

pub(super) fn stack(
    path: &Path,
    document: Document,
    options: &Options,
    files: &Files,
) -> Result<Stack, Error> {
    let variables = Variables::new(&document.value, path, options, files);
    let service = variables.resolve(&document.value);
    let name = as_text(service["service"].get("name").unwrap_or(&service["service"]));
    let (prefix, region) = (format!("{name}-{}", variables.stage()), variables.own_region());
    let lacking = variables.finish()?;

    let mut stack = Stack { region, lacking, ..Stack::new(&prefix, path, document) };
    let name = options.stack.clone().or_else(|| known_text(&service["provider"]["stackName"]));
    stack.rename(name.as_ref().unwrap_or(&prefix));
    let mut rewriter = Rewriter { stack, resources: Map::new(), provider: &service["provider"] };
    for (key, function) in rewriter.section(&service["functions"], "functions") {
        rewriter.function(key, function, &prefix, &service);
    }
    for (key, layer) in rewriter.section(&service["layers"], "layers") {
        let properties =
            json!({"ContentUri": layer.get("path").unwrap_or(&layer["package"]["artifact"])});
        let id = format!("{}LambdaLayer", function_id(key));
        rewriter.add(id, "AWS::Serverless::LayerVersion", properties, step("/layers", key));
    }
    let plugin = &service["stepFunctions"];
    rewriter.section(plugin, "stepFunctions");
    for (key, machine) in rewriter.section(&plugin["stateMachines"], "stateMachines") {
        rewriter.machine(key, machine);
    }
    for name in items(&plugin["activities"]).iter().map(as_text) {
        let (id, pointer) =
            (function_id(&name) + "StepFunctionsActivity", "/stepFunctions/activities");
        rewriter.add(id, "AWS::StepFunctions::Activity", json!({"Name": name}), pointer.to_owned());
    }
    Ok(rewriter.finish(&service["resources"]))
}

struct Rewriter<'a> {
    stack: Stack,
    resources: Map<String, Value>,
    provider: &'a Value,
}

impl Rewriter<'_> {
    /// The entries of a section, which is a map or a list of maps.
    fn section<'v>(&mut self, value: &'v Value, name: &str) -> Vec<(&'v String, &'v Value)> {
        let parts = items(value).iter();
        let entries: Vec<_> = parts.clone().flat_map(members).collect();
        let unresolved = parts.chain(entries.iter().map(|(_, entry)| *entry));
        for text in unresolved.filter_map(Value::as_str).filter(|it| it.starts_with("${")) {
            let reason = format!("{text} has no value; a variable cannot run JavaScript here");
            self.stack.ignored.push(Ignored { subject: format!("part of {name}"), reason });
        }
        entries.into_iter().filter(|(_, entry)| entry.is_object()).collect()
    }

    fn add(
        &mut self,
        id: String,
        kind: &str,
        mut properties: Value,
        pointer: String,
    ) -> &mut Value {
        if let Some(properties) = properties.as_object_mut() {
            properties.retain(|_, value| !value.is_null());
        }
        self.stack.pointers.insert(id.clone(), pointer);
        self.resources.entry(id).or_insert(json!({"Type": kind, "Properties": properties}))
    }

    fn function(&mut self, key: &str, function: &Value, prefix: &str, service: &Value) {
        let provider = self.provider;
        let setting = |name: &str| function.get(name).or(provider.get(name)).cloned();
        let variables = members(&provider["environment"]).chain(members(&function["environment"]));
        let variables: Map<_, _> = variables.map(|(name, it)| (name.clone(), it.clone())).collect();
        // The Python requirements plugin packages a function's `module` alone.
        let code = [
            &function["package"]["artifact"],
            &function["module"],
            &service["package"]["artifact"],
        ];
        let pointer = step("/functions", key);
        let properties = json!({
            "FunctionName": function.get("name").cloned().unwrap_or(format!("{prefix}-{key}").into()),
            "Handler": function["handler"],
            "ImageUri": function["image"],
            "Runtime": setting("runtime").unwrap_or(DEFAULT_RUNTIME.into()),
            "Timeout": setting("timeout").unwrap_or(DEFAULT_TIMEOUT_SECONDS.into()),
            "Layers": setting("layers"),
            "CodeUri": code.into_iter().find(|it| it.is_string()),
            "Environment": {"Variables": variables},
            "Events": self.events(&function["events"], &pointer),
        });
        let id = format!("{}LambdaFunction", function_id(key));
        self.stack.synonyms.insert(key.to_owned(), id.clone());
        let resource = self.add(id, "AWS::Serverless::Function", properties, pointer);
        if items(&service["plugins"]).contains(&"serverless-esbuild".into()) {
            resource["Metadata"] = json!({"BuildMethod": "esbuild"});
        }
    }

    fn machine(&mut self, key: &str, machine: &Value) {
        let pointer = step("/stepFunctions/stateMachines", key);
        let id = match (known_text(&machine["id"]), known_text(&machine["name"])) {
            (Some(id), _) | (None, Some(id)) => function_id(&id),
            (None, None) => function_id(key) + "StepFunctionsStateMachine",
        };
        let tags =
            members(&self.provider["tags"]).filter(|_| machine["inheritGlobalTags"] != false);
        let tags = tags.chain(members(&machine["tags"]));
        let tags: Map<_, _> = tags.map(|(name, it)| (name.clone(), it.clone())).collect();
        let properties = json!({
            "Name": machine["name"],
            "Type": machine["type"],
            "Role": machine["role"],
            "Definition": machine["definition"],
            "Logging": machine["loggingConfig"],
            "Tracing": machine["tracingConfig"],
            "Tags": tags,
            "Events": self.events(&machine["events"], &pointer),
        });
        for setting in
            ["alarms", "notifications"].into_iter().filter(|it| machine.get(it).is_some())
        {
            let reason = format!("{setting} are not sent");
            self.stack.ignored.push(Ignored { subject: key.to_owned(), reason });
        }
        self.stack.synonyms.entry(key.to_owned()).or_insert(id.clone());
        let resource = self.add(id, "AWS::Serverless::StateMachine", properties, pointer);
        resource["Metadata"] = json!({"DefaultName": key});
    }

    /// Adds the service's own CloudFormation, which may also amend what the framework makes.
    fn finish(mut self, resources: &Value) -> Stack {
        let mut template = json!({"Transform": "AWS::Serverless-2016-10-31"});
        template["Resources"] = std::mem::take(&mut self.resources).into();
        self.section(resources, "resources");
        for part in items(resources).iter().filter(|it| it.is_object()) {
            for (id, _) in members(&part["Resources"]) {
                let pointer = step("/resources/Resources", id);
                self.stack.pointers.entry(id.clone()).or_insert(pointer);
            }
            merge(&mut template, part);
            merge(&mut template["Resources"], part.get("extensions").unwrap_or(&json!({})));
        }
        Stack { template, ..self.stack }
    }
}

fn merge(into: &mut Value, from: &Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            for (key, value) in from.iter().filter(|(_, value)| !value.is_null()) {
                merge(into.entry(key).or_insert(Value::Null), value);
            }
        }
        (into, from) => *into = from.clone(),
    }
}

/// The framework's way to make a logical id of a function's key.
fn function_id(key: &str) -> String {
    capitalized(&key.replace('-', "Dash").replace('_', "Underscore"))
}

/// The letters and digits of a name, the first in upper case.
fn capitalized(name: &str) -> String {
    let mut letters = name.chars().filter(char::is_ascii_alphanumeric);
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}
