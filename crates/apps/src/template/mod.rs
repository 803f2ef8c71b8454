//! CloudFormation's language: stacks, and what their templates evaluate to.
//!
//! What cannot be known without deploying becomes a `${Name}` placeholder, so that it is reported,
//! and can be set, like any other.

mod expand;
mod intrinsics;
mod references;
mod resource;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use dandori_asl::source::placeholder;
use dandori_asl::source::{Document, Lack};
use dandori_asl::{Code, as_text};
use indexmap::IndexMap;
use serde_json::Value;

pub(crate) use self::intrinsics::{Evaluator, Scope};
pub(crate) use self::references::{LONGEST_NAME, qualify};
pub(crate) use self::resource::{Kind, Resource};
use crate::files::{self, Files};
use crate::{Error, Ignored, Options};

/// CloudFormation's own limit on one hierarchy is 2,500 resources. This ends a stack that nests
/// itself.
const MAX_STACKS: usize = 500;

/// One template, and what its tool would deploy it with.
pub(crate) struct Stack {
    pub name: String,
    /// False if the name is only a guess, from that of a file or a folder.
    pub is_name_certain: bool,
    pub path: PathBuf,
    pub document: Document,
    /// The document's value, or what its tool makes of it.
    pub template: Value,
    /// Empty until [`complete`] has run.
    pub resources: IndexMap<String, Resource>,
    /// The place of the stack that nests this one, and its logical id there.
    pub parent: Option<(usize, String)>,
    pub region: Option<String>,
    /// The account that CDK wrote into ARNs.
    pub account: Option<String>,
    pub parameters: BTreeMap<String, Value>,
    /// The files and folders that CDK would upload, by their keys.
    pub assets: BTreeMap<String, PathBuf>,
    /// Where the document has what the template has, by logical id, if not in `Resources`.
    pub pointers: BTreeMap<String, String>,
    /// Other names that references may use, with the logical ids that they stand for.
    pub synonyms: BTreeMap<String, String>,
    /// The placeholders that its tool has left in the template.
    pub lacking: BTreeMap<String, Lack>,
    pub ignored: Vec<Ignored>,
}

impl Stack {
    pub fn new(name: &str, path: &Path, document: Document) -> Self {
        Self {
            name: stack_name(name),
            is_name_certain: false,
            path: path.to_owned(),
            template: document.value.clone(),
            document,
            resources: IndexMap::new(),
            parent: None,
            region: None,
            account: None,
            parameters: BTreeMap::new(),
            assets: BTreeMap::new(),
            pointers: BTreeMap::new(),
            synonyms: BTreeMap::new(),
            lacking: BTreeMap::new(),
            ignored: Vec::new(),
        }
    }

    /// Gives it the name that it is known to have.
    pub fn rename(&mut self, name: &str) {
        (self.name, self.is_name_certain) = (stack_name(name), true);
    }

    /// `FILE:LINE` of a resource.
    pub fn locate(&self, resource: &Resource) -> String {
        let found = self.document.problem(&resource.pointer, Code::InvalidResource, "");
        format!("{}:{}", found.file, found.line)
    }
}

fn stack_name(text: &str) -> String {
    text.replace(|it: char| !it.is_ascii_alphanumeric(), "-")
}

/// Expands the stacks' loops and includes, lists their resources, and adds the stacks that they nest.
pub(crate) fn complete(
    mut stacks: Vec<Stack>,
    options: &Options,
    files: &Files,
) -> Result<Vec<Stack>, Error> {
    let mut next = 0;
    while next < stacks.len() {
        let evaluator = Evaluator::new(&stacks, options);
        let (template, resources) = expand::template(evaluator.scope(next), files)?;
        (stacks[next].template, stacks[next].resources) = (template, resources);
        let nested = nested_stacks(Evaluator::new(&stacks, options).scope(next), files)?;
        stacks.extend(nested);
        if stacks.len() > MAX_STACKS {
            let why = format!("it nests over {MAX_STACKS} stacks; does one nest itself?");
            return Err(Error::Malformed(stacks[0].path.clone(), why));
        }
        next += 1;
    }
    Ok(stacks)
}

fn nested_stacks(scope: Scope, files: &Files) -> Result<Vec<Stack>, Error> {
    let (outer, mut nested) = (scope.stack(), Vec::new());
    for resource in outer.resources.values().filter(|it| it.kind == Kind::Stack) {
        let location = scope.property(resource, &["TemplateURL", "Location"]);
        let path = scope.local_path(resource, &location);
        let Some(path) = path.filter(|_| scope.exists(resource) != Ok(false)) else { continue };
        let document = files.document(&path).map_err(|error| match error {
            Error::Unreadable(path, cause) => {
                let message = format!("{}: cannot read {}: {cause}", resource.id, path.display());
                outer.document.problem(&resource.pointer, Code::InvalidResource, message).into()
            }
            other => other,
        })?;
        let name = format!("{:.100}-{}", outer.name, resource.id);
        nested.push(Stack {
            parent: Some((scope.index, resource.id.clone())),
            region: outer.region.clone(),
            account: outer.account.clone(),
            assets: outer.assets.clone(),
            ..Stack::new(&name, &path, document)
        });
    }
    Ok(nested)
}

impl Scope<'_> {
    /// The file or folder that a resource's code, definition or template is in, unless that is in
    /// S3 alone. `location` is a path, a URL, or a bucket and a key.
    pub fn local_path(self, resource: &Resource, location: &Value) -> Option<PathBuf> {
        let Stack { path, assets, .. } = self.stack();
        if let Some(local) = location.as_str().filter(|it| !it.contains("://") && is_known(it)) {
            return Some(files::beside(path, local));
        }
        let text = |keys: [&str; 2]| keys.iter().find_map(|key| location[key].as_str());
        let key = location.as_str().or(text(["S3Key", "Key"]))?.rsplit('/').next()?;
        if let Some(asset) = assets.get(key) {
            return Some(asset.clone());
        }
        if let Some(asset) = resource.metadata["aws:asset:path"].as_str() {
            return Some(files::beside(path, asset));
        }
        // CDK keeps a copy of each asset beside the template, and zips a folder only to upload it.
        let is_asset = text(["S3Bucket", "Bucket"])?.starts_with("cdk-");
        is_asset.then(|| files::beside(path, &format!("asset.{}", key.trim_end_matches(".zip"))))
    }
}

/// Whether a text is free of placeholders.
pub(crate) fn is_known(text: &str) -> bool {
    placeholder::all(text).next().is_none()
}

/// A scalar's text, if it has a value.
pub(crate) fn known_text(value: &Value) -> Option<String> {
    Some(as_text(value)).filter(|text| !value.is_null() && is_known(text))
}

/// The members of an object, or none.
pub(crate) fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The items of a list. Anything else but null is a list of one, as these tools let people write.
pub(crate) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// A JSON Pointer, one key further.
pub(crate) fn step(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}
