//! The command line and environment of a function's processes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use rustix::fs::{Access, access};
use tokio::process::Command;

use super::code::{Code, Sources};
use super::{FunctionConfig, Host, Runtime};

const PYTHON_BOOTSTRAP: &str = include_str!("bootstraps/bootstrap.py");
const NODE_BOOTSTRAP: &str = include_str!("bootstraps/bootstrap.cjs");
const NODE_PRELUDE: &str = include_str!("bootstraps/prelude.cjs");

/// All that a function sees of Dandori's own environment, besides what its [`Host`] passes on.
const INHERITED: [&str; 2] = ["PATH", "TMPDIR"];

type Environment = BTreeMap<String, OsString>;

/// How to start one process of a function.
pub(super) struct Launch {
    pub runtime: Runtime,
    pub code: Code,
    /// Whether a process with older code stands in while the newest cannot be loaded.
    pub keeps_last_good: bool,
    program: PathBuf,
    arguments: Vec<String>,
    folder: PathBuf,
    home: PathBuf,
    environment: Environment,
    /// Why no process can start.
    obstacle: Option<String>,
}

impl Launch {
    pub fn new(
        name: &str,
        config: &FunctionConfig,
        base: &Path,
        host: &Host,
    ) -> Result<Self, String> {
        let runtime = config.runtime.ok_or("it needs a `runtime` to run on this machine")?;
        let folder = open_folder("code", base, &config.code)?;
        let layers = config.layers.iter().map(|layer| open_folder("layers", base, layer));
        let layers: Vec<PathBuf> = layers.collect::<Result<_, _>>()?;
        let home = host.scratch.join("homes").join(name);
        let mut environment = lambda_environment(name, config, host);
        environment.insert("LAMBDA_TASK_ROOT".into(), folder.clone().into());
        environment.insert("HOME".into(), home.clone().into());
        environment.extend(host.variables.iter().map(|(key, value)| (key.clone(), value.into())));
        for (key, value) in &config.env {
            environment.insert(key.clone(), value.reveal()?.into());
        }
        add_layers(&mut environment, &layers, runtime);

        let (default_program, bootstrap) = match runtime {
            Runtime::Python => (Some("python3"), python_arguments(config.debug_port)),
            Runtime::Node => (Some("node"), node_arguments(config.debug_port, &environment)),
            Runtime::Provided => (Some("./bootstrap"), Vec::new()),
            Runtime::Command => (None, Vec::new()),
        };
        if !bootstrap.is_empty() && !config.handler.as_ref().is_some_and(|it| it.contains('.')) {
            return Err("it needs `handler = \"module.function\"`".into());
        }
        if bootstrap.is_empty() && config.debug_port.is_some() {
            return Err("a debugger can attach only to `python` and `node` functions".into());
        }
        let mut words = config.command.iter().map(String::as_str);
        let program =
            words.next().or(default_program).ok_or("it needs `command = [\"program\", …]`")?;
        let program = if program.contains('/') { folder.join(program) } else { program.into() };
        let sources = Sources {
            folders: [folder.clone()].into_iter().chain(layers).collect(),
            program: program.clone(),
            with_data: config.is_from_app,
        };
        Ok(Self {
            runtime,
            code: Code::new(sources),
            // An old process would hold the port that a new one needs.
            keeps_last_good: host.keeps_last_good && config.debug_port.is_none(),
            program,
            arguments: words.map(str::to_owned).chain(bootstrap).collect(),
            folder,
            home,
            environment,
            obstacle: config.obstacle.clone(),
        })
    }

    pub fn command(&self) -> io::Result<Command> {
        if let Some(obstacle) = &self.obstacle {
            return Err(io::Error::other(obstacle.clone()));
        }
        fs::create_dir_all(&self.home)?;
        let mut command = Command::new(self.program_on_path().as_ref().unwrap_or(&self.program));
        command.args(&self.arguments).current_dir(&self.folder).env_clear().envs(&self.environment);
        Ok(command)
    }

    /// Where a bare name leads. Given one, `Command` would fork the whole server to search for it,
    /// which holds up every thread, and for longer the more memory is in use.
    fn program_on_path(&self) -> Option<PathBuf> {
        if self.program.components().count() > 1 {
            return None;
        }
        let folders = env::split_paths(self.environment.get("PATH")?);
        let mut candidates = folders.map(|folder| self.folder.join(folder).join(&self.program));
        candidates.find(|path| path.is_file() && access(path, Access::EXEC_OK).is_ok())
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Whether the same configuration has led to the same folders and variables.
    pub fn has_environment_of(&self, other: &Self) -> bool {
        self.environment == other.environment
    }
}

fn open_folder(key: &str, base: &Path, path: &Path) -> Result<PathBuf, String> {
    let path = Path::new(".").join(base).join(path);
    let folder = path
        .canonicalize()
        .map_err(|error| format!("cannot open the `{key}` folder {}: {error}", path.display()))?;
    if !folder.is_dir() {
        return Err(format!("`{key}` must be a folder, and {} is a file", folder.display()));
    }
    Ok(folder)
}

fn lambda_environment(name: &str, config: &FunctionConfig, host: &Host) -> Environment {
    let lambda = [
        ("AWS_DEFAULT_REGION", &*host.region),
        ("AWS_REGION", &host.region),
        ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "10240"),
        ("AWS_LAMBDA_FUNCTION_NAME", name),
        ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
        ("AWS_LAMBDA_LOG_GROUP_NAME", &format!("/aws/lambda/{name}")),
        ("AWS_LAMBDA_LOG_STREAM_NAME", "dandori"),
        ("LANG", "C.UTF-8"),
        ("TZ", "UTC"),
        ("_HANDLER", config.handler.as_deref().unwrap_or_default()),
    ];
    let mut environment: Environment =
        lambda.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect();
    environment.extend(INHERITED.iter().filter_map(|&key| Some((key.into(), env::var_os(key)?))));
    // Python finds what `pip install --user` installed through the home folder, which is replaced.
    let user_base =
        env::var_os("PYTHONUSERBASE").or(env::home_dir().map(|it| it.join(".local").into()));
    environment.extend(user_base.map(|folder| ("PYTHONUSERBASE".to_owned(), folder)));
    environment
}

/// Puts layers on the search paths on which Lambda has `/opt`.
fn add_layers(environment: &mut Environment, layers: &[PathBuf], runtime: Runtime) {
    let mut prepend = |variable: &str, folders: Vec<PathBuf>| {
        let folders: Vec<PathBuf> = folders.into_iter().filter(|it| it.is_dir()).collect();
        let rest: Vec<PathBuf> =
            environment.get(variable).iter().flat_map(env::split_paths).collect();
        if !folders.is_empty()
            && let Ok(joined) = env::join_paths(folders.into_iter().chain(rest))
        {
            environment.insert(variable.to_owned(), joined);
        }
    };
    let inside = |part: &str| layers.iter().map(|layer| layer.join(part)).collect();
    prepend("PATH", inside("bin"));
    prepend("LD_LIBRARY_PATH", inside("lib"));
    prepend("NODE_PATH", inside("nodejs/node_modules"));
    let mut python = Vec::new();
    for layer in layers {
        let versions = fs::read_dir(layer.join("python/lib")).into_iter().flatten().flatten();
        python.extend(versions.map(|version| version.path().join("site-packages")));
        python.push(layer.join("python"));
    }
    prepend("PYTHONPATH", python);
    if runtime == Runtime::Node {
        prepend("DANDORI_LAYERS", layers.to_vec());
    }
}

fn python_arguments(debug_port: Option<u16>) -> Vec<String> {
    let Some(port) = debug_port else {
        return ["-B", "-u", "-c", PYTHON_BOOTSTRAP].map(str::to_owned).into();
    };
    let wait_then_run = format!(
        "import debugpy, sys\n\
         debugpy.listen(('127.0.0.1', {port}))\n\
         print('Waiting for a debugger on 127.0.0.1:{port}')\n\
         debugpy.wait_for_client()\n\
         exec(sys.argv.pop())"
    );
    ["-B", "-u", "-Xfrozen_modules=off", "-c", &wait_then_run, PYTHON_BOOTSTRAP]
        .map(str::to_owned)
        .into()
}

fn node_arguments(debug_port: Option<u16>, environment: &Environment) -> Vec<String> {
    // The prelude slows a start, so only a function that has use for it gets it.
    let needs_prelude = ["DANDORI_LAYERS", "DANDORI_ENTRY", "NODE_PATH"]
        .iter()
        .any(|it| environment.contains_key(*it));
    let script = match needs_prelude {
        true => format!("\"use strict\";\n{{\n{NODE_PRELUDE}}}\n{NODE_BOOTSTRAP}"),
        false => NODE_BOOTSTRAP.to_owned(),
    };
    let inspector = debug_port.map(|port| format!("--inspect-wait=127.0.0.1:{port}"));
    inspector.into_iter().chain(["-e".to_owned(), script]).collect()
}
