//! Lambda functions: their code, layers and environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use dandori_asl::as_text;
use dandori_asl::source::placeholder;
use serde_json::Value;

use super::Collector;
use crate::files;
use crate::template::{Kind, Resource, Scope, items, members};
use crate::{Code, Function, Language, Layer, Target};

const DEFAULT_TIMEOUT_SECONDS: u64 = 3;
/// Settings that change what a function does on AWS, and not only how it is provisioned.
#[rustfmt::skip]
const IGNORED_SETTINGS: [&str; 6] = [
    "DeadLetterConfig", "DeadLetterQueue", "EventInvokeConfig", "FileSystemConfigs", "FunctionUrlConfig",
    "ReservedConcurrentExecutions",
];
const NODE_ENDINGS: [&str; 3] = ["js", "mjs", "cjs"];
const TYPESCRIPT_ENDINGS: [&str; 3] = ["ts", "mts", "cts"];

impl Collector<'_> {
    pub(super) fn function(&mut self) {
        if self.serves_custom_resource() {
            return self.ignore("it serves a custom resource, which is not created here");
        }
        let (scope, resource) = (self.scope, self.resource);
        let name = scope.name(resource);
        let handler = self.text(&["Handler"]).unwrap_or_default();
        let runtime = self.text(&["Runtime"]).unwrap_or_default();
        let code = self.code(&runtime, &handler);
        let seconds = self.text(&["Timeout"]).and_then(|it| it.parse().ok());
        let mut layers = self.layers(&name);
        // `sam build` installs a function's packages beside a copy of its code.
        layers.extend(
            built(scope, resource).map(|folder| Layer { folder, place: place_for(&runtime) }),
        );
        let function = Function {
            declared: self.declared(),
            runtime,
            handler,
            code: code.map_err(|why| format!("{why} ({})", scope.stack().locate(resource))),
            layers,
            environment: self.environment(&name),
            timeout: Duration::from_secs(seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).clamp(1, 900)),
            name: name.clone(),
        };
        for key in IGNORED_SETTINGS.iter().filter(|key| resource.properties.get(key).is_some()) {
            self.ignore_part(format!("{key} of {name}"), "a local function has no such setting");
        }
        self.app.functions.push(function);
        self.sam_events(&Target::Function(name));
    }

    fn serves_custom_resource(&self) -> bool {
        let resources = self.scope.stack().resources.values();
        let mut tokens =
            resources.filter_map(|it| self.scope.call(it.properties.get("ServiceToken")?));
        tokens.any(|(_, argument)| {
            let reference = items(argument).first().and_then(Value::as_str).unwrap_or_default();
            reference.split('.').next() == Some(&self.resource.id)
        })
    }

    fn code(&mut self, runtime: &str, handler: &str) -> Result<(Language, Code), String> {
        let (scope, resource) = (self.scope, self.resource);
        let location = self.property(&["CodeUri", "Code"]);
        if self.property(&["PackageType"]) == "Image"
            || resource.properties.get("ImageUri").is_some()
            || location.get("ImageUri").is_some()
        {
            return Err("it is a container image".to_owned());
        }
        let language = match runtime {
            it if it.starts_with("python") => Language::Python,
            it if it.starts_with("nodejs") => Language::Node,
            it if it.starts_with("provided") => Language::Provided,
            _ => return Err(format!("its runtime, {runtime}, is not Python, Node or `provided`")),
        };
        if language != Language::Provided && !handler.contains('.') {
            return Err("it has no handler of the form module.function".to_owned());
        }
        let inline = self.property(&["InlineCode"]);
        if let Some(text) = inline.as_str().or(location["ZipFile"].as_str()) {
            return Ok((language, Code::Inline(text.to_owned())));
        }
        // SAM takes the template's folder for a function that names none.
        let location = if location.is_null() { ".".into() } else { location };
        let folder =
            self.folder_at(scope, resource, &location).map_err(|why| format!("its code {why}"))?;
        let folder = self.original(folder);
        let code = match language {
            _ if folder.is_file() => Code::Folder(folder),
            Language::Provided => {
                let mut folders = [Some(folder), built(scope, resource)].into_iter().flatten();
                let found = folders.find(|it| it.join("bootstrap").is_file());
                Code::Folder(found.ok_or("its code has no `bootstrap` program; build it first")?)
            }
            Language::Node => match entry_to_bundle(resource, &folder, handler) {
                Some(entry) => Code::Bundled { folder, entry },
                None => Code::Folder(folder),
            },
            Language::Python => Code::Folder(folder),
        };
        Ok((language, code))
    }

    fn layers(&mut self, function: &str) -> Vec<Layer> {
        let mut layers = Vec::new();
        for arn in items(&self.property(&["Layers"])) {
            match self.layer(arn) {
                Ok(parts) => layers.extend(parts),
                Err(why) => {
                    let reason =
                        format!("the layer {} {why}; install its packages yourself", as_text(arn));
                    self.ignore_part(format!("a layer of {function}"), reason);
                }
            }
        }
        // A later layer's files replace an earlier one's.
        layers.reverse();
        layers
    }

    /// The folders that make up a layer, the one that overrides the others last.
    fn layer(&mut self, arn: &Value) -> Result<Vec<Layer>, String> {
        let mut declared = self.scope.evaluator.scopes().flat_map(|scope| {
            let layers = scope.stack().resources.values().filter(|it| it.kind == Kind::Layer);
            layers.map(move |layer| (scope, layer))
        });
        let found =
            declared.find(|(scope, layer)| scope.attribute(layer, "Ref").as_ref() == Some(arn));
        let (scope, layer) = found.ok_or("is not one of the app's")?;
        let folder =
            self.folder_at(scope, layer, &scope.property(layer, &["ContentUri", "Content"]))?;
        let place = place_for(&as_text(&scope.resolve(&layer.metadata["BuildMethod"])));
        // Only a build has the layer's packages, and only the source has its latest edits.
        let build = built(scope, layer).map(|folder| Layer { folder, place: "" });
        Ok(build.into_iter().chain([Layer { folder: self.original(folder), place }]).collect())
    }

    fn folder_at(
        &self,
        scope: Scope,
        resource: &Resource,
        location: &Value,
    ) -> Result<PathBuf, String> {
        let path =
            files::or_here(&scope.local_path(resource, location).ok_or("is not on this machine")?);
        if path.is_dir() {
            return Ok(path);
        }
        self.files.note(&path);
        match path.is_file() {
            true => Ok(path),
            false => Err(format!("should be in {}, which does not exist", path.display())),
        }
    }

    fn environment(&mut self, function: &str) -> BTreeMap<String, String> {
        let variables = &self.property(&["Environment"])["Variables"];
        let mut environment = BTreeMap::new();
        for (name, value) in members(variables).filter(|(_, value)| !value.is_null()) {
            let given = &self.scope.evaluator.values;
            let text = placeholder::fill(&as_text(value), |name, _| given.get(name).map(as_text));
            if let Some(unset) = self.scope.evaluator.lacking_in(&text).into_keys().next() {
                let reason =
                    format!("${{{unset}}} has no value; give it one with --set {unset}=VALUE");
                self.ignore_part(format!("{name} of {function}"), reason);
            }
            environment.insert(name.clone(), text);
        }
        environment
    }
}

/// Where under `/opt` a runtime's modules go.
fn place_for(runtime: &str) -> &'static str {
    ["python", "nodejs"].into_iter().find(|it| runtime.starts_with(it)).unwrap_or_default()
}

/// What `sam build` made of a function or a layer, if it has been run.
fn built(scope: Scope, resource: &Resource) -> Option<PathBuf> {
    let (mut stack, mut path) = (scope.stack(), PathBuf::from(&resource.id));
    while let Some((index, id)) = &stack.parent {
        (stack, path) = (&scope.evaluator.stacks[*index], Path::new(id).join(path));
    }
    Some(files::beside(&stack.path, ".aws-sam/build").join(path)).filter(|it| it.is_dir())
}

/// The file that a handler is in, if that is TypeScript or the app has esbuild bundle it.
fn entry_to_bundle(resource: &Resource, folder: &Path, handler: &str) -> Option<PathBuf> {
    let (module, _) = handler.rsplit_once('.')?;
    let with_ending = |endings: [&str; 3]| {
        endings.iter().map(|it| folder.join(format!("{module}.{it}"))).find(|it| it.is_file())
    };
    if let Some(script) = with_ending(NODE_ENDINGS) {
        return (resource.metadata["BuildMethod"] == "esbuild").then_some(script);
    }
    // SAM's entry points may lie deeper than the handler says, since esbuild flattens them.
    let entries = items(&resource.metadata["BuildProperties"]["EntryPoints"]).iter();
    let mut entries = entries.filter_map(Value::as_str).map(|it| folder.join(it));
    with_ending(TYPESCRIPT_ENDINGS)
        .or_else(|| entries.find(|it| it.file_stem() == Path::new(module).file_name()))
}
