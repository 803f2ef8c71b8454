//! The Serverless Framework's `${source:address, fallback}` variables.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use dandori_asl::as_text;
use dandori_asl::source::Lack;
use dandori_asl::source::placeholder::{self, MAX_GROWTH_BYTES};
use serde_json::Value;

use crate::files::{self, Files};
use crate::template::is_known;
use crate::{DEFAULT_REGION, Error, Options};

/// Variables can be circular or multiply, so their depth and their total size are bounded.
const MAX_DEPTH: usize = 256;
const MAX_RESOLVED_BYTES: usize = 32 * MAX_GROWTH_BYTES;
/// Sources that only a deployment can ask.
const REMOTE_SOURCES: [&str; 5] = ["ssm", "cf", "s3", "output", "terraform"];

pub(super) struct Variables<'a> {
    service: &'a Value,
    path: &'a Path,
    options: &'a Options,
    files: &'a Files,
    /// What `.env` files add to the environment.
    dotenv: BTreeMap<String, String>,
    documents: RefCell<HashMap<PathBuf, Rc<Value>>>,
    depth: Cell<usize>,
    resolved_bytes: Cell<usize>,
    lacking: RefCell<BTreeMap<String, Lack>>,
    /// The first file that a variable names and that is there but cannot be parsed.
    failure: RefCell<Option<Error>>,
}

impl<'a> Variables<'a> {
    pub fn new(service: &'a Value, path: &'a Path, options: &'a Options, files: &'a Files) -> Self {
        let (dotenv, documents, depth, resolved_bytes, lacking, failure) = Default::default();
        let mut variables = Self {
            service,
            path,
            options,
            files,
            dotenv,
            documents,
            depth,
            resolved_bytes,
            lacking,
            failure,
        };
        for name in [".env".to_owned(), format!(".env.{}", variables.stage())] {
            let text = files.text_if_any(&files::beside(path, &name)).ok().flatten();
            for line in text.iter().flat_map(|it| it.trim_start_matches('\u{feff}').lines()) {
                if let Some((name, value)) = line.trim_start_matches("export ").split_once('=') {
                    variables.dotenv.insert(name.trim().to_owned(), dotenv_value(value));
                }
            }
        }
        variables
    }

    /// The placeholders that stand for variables with no value.
    pub fn finish(self) -> Result<BTreeMap<String, Lack>, Error> {
        if self.resolved_bytes.get() >= MAX_RESOLVED_BYTES {
            let why = "its variables refer to each other without end, or grow too large";
            return Err(Error::Malformed(self.path.to_owned(), why.to_owned()));
        }
        self.failure.into_inner().map_or(Ok(self.lacking.into_inner()), Err)
    }

    pub fn stage(&self) -> String {
        let given = self.options.values.get("stage").cloned();
        given.or_else(|| self.setting("provider.stage")).unwrap_or_else(|| "dev".to_owned())
    }

    /// The region that the service or its options name.
    pub fn own_region(&self) -> Option<String> {
        self.options.values.get("region").cloned().or_else(|| self.setting("provider.region"))
    }

    fn region(&self) -> String {
        let region = self.options.region.clone().or_else(|| self.own_region());
        region.unwrap_or_else(|| DEFAULT_REGION.to_owned())
    }

    fn setting(&self, address: &str) -> Option<String> {
        self.look_up(self.service, address).map(|it| as_text(&it)).filter(|it| is_known(it))
    }

    pub fn resolve(&self, value: &Value) -> Value {
        let depth = self.depth.replace(self.depth.get() + 1);
        let size = size_of::<Value>() + value.as_str().map_or(0, str::len);
        let spent =
            if depth < MAX_DEPTH { self.resolved_bytes.get() + size } else { usize::MAX / 2 };
        self.resolved_bytes.set(spent);
        let resolved = match value {
            _ if spent >= MAX_RESOLVED_BYTES => Value::Null,
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter().map(|it| self.resolve(it)).collect(),
            Value::Object(members) => {
                members.iter().map(|(key, value)| (key.clone(), self.resolve(value))).collect()
            }
            scalar => scalar.clone(),
        };
        self.depth.set(depth);
        resolved
    }

    /// A text that is one variable becomes its value, of whatever type.
    fn text(&self, text: &str) -> Value {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some(start) = rest.find("${") {
            filled.push_str(&rest[..start]);
            rest = &rest[start + 2..];
            if !is_variable(rest) {
                // It is CloudFormation's, or the definition's, but it may hold a variable.
                filled.push_str("${");
                continue;
            }
            let Some(length) = closing(rest) else {
                filled.push_str("${");
                break;
            };
            let value = self.variable(&rest[..length]);
            if length + "${}".len() == text.len() {
                return value;
            }
            filled.push_str(&as_text(&value));
            rest = &rest[length + 1..];
        }
        // The pseudo-parameters plugin's spelling.
        (filled + rest).replace("#{AWS::", "${AWS::").into()
    }

    /// The first alternative that has a value, or else a placeholder.
    fn variable(&self, inside: &str) -> Value {
        let mut first = None;
        for alternative in alternatives(inside) {
            let literal = unquoted(alternative);
            let value = self.resolve(&literal.unwrap_or(alternative).into());
            let source = as_text(&value);
            let found = if literal.is_some() {
                Some(value)
            } else if alternative.starts_with("${") {
                Some(value).filter(|it| !it.is_string() || is_known(&source))
            } else {
                serde_json::from_str(&source).ok().or_else(|| self.ask(&source))
            };
            if let Some(value) = found {
                return value;
            }
            first.get_or_insert(source);
        }
        let source = first.unwrap_or_default();
        let is_remote = REMOTE_SOURCES.iter().any(|it| source.starts_with(it));
        let name = setting_name(&source);
        let why = if is_remote { Lack::UntilDeployed } else { Lack::Undeclared };
        self.lacking.borrow_mut().insert(name.clone(), why);
        format!("${{{name}}}").into()
    }

    fn ask(&self, variable: &str) -> Option<Value> {
        if let Some(given) = self.options.values.get(&setting_name(variable)) {
            return Some(given.clone().into());
        }
        if let Some((name, address)) =
            variable.strip_prefix("file(").and_then(|it| it.split_once(')'))
        {
            let file = self.file(unquoted(name).unwrap_or(name))?;
            return self.look_up(&file, address.trim_start_matches(':'));
        }
        if let Some(text) = variable.strip_prefix("strToBool(") {
            return Some(
                matches!(&*text.trim_end_matches(')').to_lowercase(), "true" | "1").into(),
            );
        }
        let (source, address) = variable.split_once(':')?;
        match (source, address.trim()) {
            ("sls", "stage") | ("self", "provider.stage") => Some(self.stage().into()),
            ("aws", "region") | ("self", "provider.region") => Some(self.region().into()),
            ("opt", "region") => self.options.region.clone().map(Value::from),
            ("aws", "accountId") => Some(self.options.account().into()),
            ("self", "service.name") if self.service["service"].is_string() => {
                self.look_up(self.service, "service")
            }
            ("self", address) => self.look_up(self.service, address),
            ("env", name) => self
                .options
                .environment
                .get(name)
                .or(self.dotenv.get(name))
                .cloned()
                .map(Value::from),
            ("param", name) => [self.stage(), "default".to_owned()].iter().find_map(|stage| {
                let addresses =
                    [format!("stages.{stage}.params.{name}"), format!("params.{stage}.{name}")];
                addresses.iter().find_map(|address| self.look_up(self.service, address))
            }),
            _ => None,
        }
    }

    /// What a dotted address names, resolved. The way there may itself lead through variables.
    fn look_up(&self, root: &Value, address: &str) -> Option<Value> {
        let child = |value: &'_ Value, key: &str| -> Option<Value> {
            value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)).cloned()
        };
        let mut keys = address.split('.').filter(|key| !key.is_empty()).peekable();
        let mut node = root;
        while let Some(next) = keys.peek().and_then(|key| node.get(*key)) {
            (node, _) = (next, keys.next());
        }
        if node.is_object() && keys.peek().is_some() {
            return None;
        }
        keys.try_fold(self.resolve(node), |value, key| child(&value, key))
            .filter(|it| !it.is_null())
    }

    fn file(&self, name: &str) -> Option<Rc<Value>> {
        let path = files::beside(self.path, name.trim());
        if let Some(known) = self.documents.borrow().get(&path) {
            return Some(known.clone());
        }
        let read = match path.extension().and_then(|it| it.to_str()) {
            Some("yml" | "yaml" | "json") => self.files.document(&path).map(|it| it.value),
            // Reading an app runs none of its code.
            Some("js" | "cjs" | "mjs" | "ts") => return None,
            _ => self.files.text(&path).map(Value::from),
        };
        let value = match read {
            Ok(value) => Rc::new(value),
            Err(Error::Unreadable(..)) => return None,
            Err(error) => {
                self.failure.borrow_mut().get_or_insert(error);
                return None;
            }
        };
        self.documents.borrow_mut().insert(path, value.clone());
        Some(value)
    }
}

/// What `--set` calls a variable: an option, a parameter or an environment variable by its own
/// name, and any other by its text.
fn setting_name(variable: &str) -> String {
    let own = ["opt:", "param:", "env:"].iter().find_map(|source| variable.strip_prefix(source));
    let name = own.unwrap_or(variable).trim();
    name.replace(|it: char| !placeholder::is_name_character(it), "-")
}

/// Whether the text after a `${` starts with one of the framework's sources.
fn is_variable(text: &str) -> bool {
    let text = text.trim_start();
    let Some(end) = text.find([':', '(', '{', '}']) else { return false };
    if text[end..].starts_with('}') {
        return false;
    }
    let source = &text[..end];
    let local = ["self", "opt", "env", "file", "sls", "aws", "param", "strToBool"];
    local.contains(&source) || REMOTE_SOURCES.contains(&source.split('.').next().unwrap_or(source))
}

/// Where the brace that closes a variable is, given the text after its `${`.
fn closing(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    text.bytes().position(|byte| {
        let is_end = byte == b'}' && depth == 0;
        depth = (depth + usize::from(byte == b'{')).saturating_sub(usize::from(byte == b'}'));
        is_end
    })
}

/// Splits at the commas that are in no brackets or quotes.
fn alternatives(inside: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quote) = (0, None);
    let is_separator = move |character: char| {
        match character {
            _ if quote == Some(character) => quote = None,
            _ if quote.is_some() => {}
            '"' | '\'' => quote = Some(character),
            '{' | '(' => depth += 1,
            '}' | ')' => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0 && quote.is_none()
    };
    inside.split(is_separator).map(str::trim)
}

fn unquoted(text: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|mark| text.strip_prefix(mark)?.strip_suffix(mark))
}

/// What follows the `=` of a line of a `.env` file. Outside quotes, a `#` starts a comment.
fn dotenv_value(text: &str) -> String {
    let text = text.trim();
    let is_comment = |rest: &str| rest.is_empty() || rest.trim_start().starts_with('#');
    for mark in ['"', '\'', '`'] {
        let Some(inside) = text.strip_prefix(mark) else { continue };
        let mut ends = inside.match_indices(mark).map(|(end, _)| end);
        match ends.find(|end| is_comment(&inside[end + 1..])) {
            Some(end) if mark == '"' => return inside[..end].replace("\\n", "\n"),
            Some(end) => return inside[..end].to_owned(),
            None => break,
        }
    }
    text.split('#').next().unwrap_or_default().trim_end().to_owned()
}
