//! An app's function, as if `[functions]` described it.

use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use dandori_apps::{Code, Function, Language, Layer};
use sha2::{Digest, Sha256};
use zip::ZipArchive;

use super::{FunctionConfig, Runtime};
use crate::Secret;

impl FunctionConfig {
    /// Code and layers that are not laid out as Lambda wants them get folders under `scratch`.
    pub fn of_app(function: &Function, project: &Path, scratch: &Path) -> io::Result<Self> {
        let project = project.canonicalize()?;
        let layers = function.layers.iter().map(|layer| lay_out(layer, scratch));
        let variables = function.environment.iter();
        let mut config = Self {
            handler: Some(function.handler.clone()),
            code: project.clone(),
            timeout: function.timeout,
            env: variables.map(|(name, text)| (name.clone(), Secret::Text(text.clone()))).collect(),
            layers: layers.collect::<io::Result<_>>()?,
            is_from_app: true,
            ..Self::provided()
        };
        let (language, code) = match &function.code {
            Ok(found) => found,
            Err(why) => {
                config.command = vec![function.name.clone()];
                return Ok(Self { obstacle: Some(advice(&function.name, why)), ..config });
            }
        };
        config.set("AWS_EXECUTION_ENV", format!("AWS_Lambda_{}", function.runtime));
        match language {
            Language::Python => config.runtime = Some(Runtime::Python),
            Language::Node => config.runtime = Some(Runtime::Node),
            Language::Provided => {}
        }
        match code {
            Code::Folder(folder) => {
                config.code = unpack(folder, scratch)?;
                if folder.is_file() {
                    config.use_packages_around(&project);
                }
            }
            Code::Inline(text) => {
                config.code = write_inline(text, *language, scratch)?;
                config.use_packages_around(&project);
            }
            Code::Bundled { folder, entry } => {
                config.code = path::absolute(folder)?;
                config.use_packages_around(&entry.canonicalize()?);
                config.set("DANDORI_ENTRY", path::absolute(entry)?.display().to_string());
                config.set("DANDORI_BUNDLES", scratch.join("bundles").display().to_string());
            }
        }
        if *language == Language::Python && env::var_os("VIRTUAL_ENV").is_none() {
            let own = [&config.code, &project].map(|folder| folder.join(".venv/bin/python"));
            config
                .command
                .extend(own.iter().find(|it| it.is_file()).map(|it| it.display().to_string()));
        }
        Ok(config)
    }

    /// This entry of `[functions]` in place of an app's function. It keeps that one's environment
    /// and layers, and its handler and code too unless it names a handler. An entry that only sends
    /// the function to workers keeps how it is started as well.
    pub fn overriding(mut self, mut original: Self) -> Self {
        if self.only_on_workers && self.runtime.is_none() {
            let Self { concurrency, idempotent, only_on_workers, env, .. } = self;
            original.env.extend(env);
            return Self { concurrency, idempotent, only_on_workers, ..original };
        }
        if self.runtime == original.runtime && self.handler.is_none() && original.obstacle.is_none()
        {
            self.handler = original.handler;
            if self.code.as_os_str().is_empty() && self.runtime != Some(Runtime::Provided) {
                self.code = original.code;
            }
        } else {
            original.env.remove("DANDORI_ENTRY");
        }
        self.env = original.env.into_iter().chain(self.env).collect();
        self.layers.extend(original.layers);
        self
    }

    /// Why this function cannot run, and what to do about it.
    pub fn obstacle(&self) -> Option<&str> {
        self.obstacle.as_deref()
    }

    fn set(&mut self, variable: &str, value: String) {
        self.env.entry(variable.to_owned()).or_insert(Secret::Text(value));
    }

    /// Lets Node code that runs from elsewhere find the packages that it would find at `place`.
    fn use_packages_around(&mut self, place: &Path) {
        let folders = place.ancestors().map(|it| it.join("node_modules")).filter(|it| it.is_dir());
        let joined = env::join_paths(folders).unwrap_or_default();
        if self.runtime == Some(Runtime::Node) && !joined.is_empty() {
            self.set("NODE_PATH", joined.display().to_string());
        }
    }
}

fn advice(name: &str, why: &str) -> String {
    format!(
        "{why}. To run it here, give [functions.{name}] in dandori.toml a `runtime` with a \
         `handler` and `code`, or with a `command`"
    )
}

/// A folder of `scratch` that is the same for the same contents.
fn folder_for(scratch: &Path, contents: &[u8]) -> io::Result<PathBuf> {
    let folder = scratch.join("code").join(hex::encode(&Sha256::digest(contents)[..8]));
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

fn write_inline(text: &str, language: Language, scratch: &Path) -> io::Result<PathBuf> {
    let folder = folder_for(scratch, text.as_bytes())?;
    let file = folder.join(if language == Language::Python { "index.py" } else { "index.cjs" });
    // Writing it again would count as a change of code.
    if !fs::read_to_string(&file).is_ok_and(|written| written == text) {
        fs::write(file, text)?;
    }
    Ok(folder)
}

/// A folder itself, or one that holds what a zip file does.
fn unpack(path: &Path, scratch: &Path) -> io::Result<PathBuf> {
    let path = path.canonicalize()?;
    if path.is_dir() {
        return Ok(path);
    }
    let archive = fs::File::open(&path)?;
    let edition = format!("{path:?} {:?}", archive.metadata()?.modified()?);
    let parent = folder_for(scratch, edition.as_bytes())?;
    let folder = parent.join("unpacked");
    if !folder.exists() {
        let draft = tempfile::tempdir_in(&parent)?;
        let unpacked = ZipArchive::new(archive).and_then(|mut zip| zip.extract(draft.path()));
        unpacked
            .map_err(|it| io::Error::other(format!("cannot unpack {}: {it}", path.display())))?;
        fs::rename(draft.keep(), &folder)?;
    }
    Ok(folder)
}

fn lay_out(layer: &Layer, scratch: &Path) -> io::Result<PathBuf> {
    let contents = unpack(&layer.folder, scratch)?;
    if layer.place.is_empty() {
        return Ok(contents);
    }
    let root = folder_for(scratch, contents.join(layer.place).as_os_str().as_encoded_bytes())?;
    match symlink(contents, root.join(layer.place)) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(root),
    }
}
