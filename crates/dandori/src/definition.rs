//! Reads definitions from files, for every command that takes one.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, bail};
use dandori_asl::source::{self, MAX_FILE_BYTES, Machine, Unset};
use dandori_asl::{Definition, Metered, Severity};
use mimalloc::MiMalloc;

use crate::context::printable;

/// Metered so that no expression in a definition can exhaust memory.
#[global_allocator]
static ALLOCATOR: Metered<MiMalloc> = Metered(MiMalloc);

#[derive(Clone, Default, clap::Args)]
#[group(id = "definition")]
pub struct Options {
    /// The value of a ${NAME} placeholder, or of a template's parameter
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    pub values: Vec<(String, String)>,
    /// Which state machine of a template, by logical id or name
    #[arg(long, value_name = "ID")]
    pub machine: Option<String>,
    #[arg(skip)]
    pub unset: Unset,
    #[arg(skip)]
    pub as_express: bool,
}

/// A valid state machine from a file.
pub struct Loaded {
    pub name: String,
    /// JSON, with substitutions made.
    pub text: String,
    pub express: bool,
    pub definition: Arc<Definition>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Options {
    /// With these values for placeholders.
    pub fn with(values: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { values: values.into_iter().collect(), ..Self::default() }
    }

    /// Lets unset placeholders pass, for commands that call no resource.
    pub fn with_stand_ins(&self) -> Self {
        Self { unset: Unset::Allowed, ..self.clone() }
    }

    /// The file's one state machine, or the one that `--machine` picks.
    pub fn load(&self, path: &Path) -> anyhow::Result<Loaded> {
        match <[Machine; 1]>::try_from(self.examine(path)?) {
            Ok([machine]) => valid(machine, path),
            Err(machines) => {
                bail!(
                    "{} has several state machines; pick one with --machine: {}",
                    path.display(),
                    names(&machines)
                )
            }
        }
    }

    /// All of the file's state machines, or the one that `--machine` picks.
    pub fn load_all(&self, path: &Path) -> anyhow::Result<Vec<Loaded>> {
        self.examine(path)?.into_iter().map(|machine| valid(machine, path)).collect()
    }

    /// Like [`Self::load_all`], but an invalid machine is an answer and not an error.
    pub fn examine(&self, path: &Path) -> anyhow::Result<Vec<Machine>> {
        let text = read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let options = source::Options {
            values: self.values.iter().cloned().collect(),
            unset: self.unset,
            express: self.as_express,
        };
        let read_beside = |name: &str| {
            let path = path.parent().unwrap_or(path).join(name);
            Ok((path.display().to_string(), read(&path)?))
        };
        let machines = source::load(&path.display().to_string(), &text, &options, &read_beside);
        let is_wanted = |machine: &Machine| {
            machine.logical_id.is_none()
                || self
                    .machine
                    .as_ref()
                    .is_none_or(|id| *id == machine.name || machine.logical_id == self.machine)
        };
        let (wanted, others): (Vec<_>, Vec<_>) = machines.into_iter().partition(is_wanted);
        match (wanted.is_empty(), others.is_empty()) {
            (false, _) => Ok(wanted),
            (true, true) => bail!("{} is a template with no state machine", path.display()),
            (true, false) => {
                bail!("{} has no such state machine, only: {}", path.display(), names(&others))
            }
        }
    }
}

/// Reads a text file that an author wrote, refusing one too large to be that.
pub fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))
}

fn names(machines: &[Machine]) -> String {
    let ids: Vec<&str> =
        machines.iter().filter_map(|machine| machine.logical_id.as_deref()).collect();
    printable(&ids.join(", "))
}

fn valid(machine: Machine, path: &Path) -> anyhow::Result<Loaded> {
    let Machine { name, text, express, definition, problems, .. } = machine;
    let definition = definition.with_context(|| {
        let errors = problems.iter().filter(|problem| problem.severity == Severity::Error);
        let errors: Vec<String> = errors.map(|problem| problem.render(false)).collect();
        format!("{} is not a valid definition\n\n{}", path.display(), errors.join("\n\n"))
    })?;
    Ok(Loaded { name, text, express, definition })
}
