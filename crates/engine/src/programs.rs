//! What a process remembers of the registry: compiled definitions, routes and activities.
//!
//! A revision never changes. All else is true as of a count of edits, and is dropped when
//! [`Programs::refresh`] finds a higher one.

use std::sync::{Arc, LazyLock};

use dandori_asl::{Definition, Diagnostic, Edition, Kind, ResourceKind};
use dandori_interpreter::Timestamp;
use dandori_store::Session;
use foldhash::HashSet;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::access::AccessScope;
use crate::generations::Generations;
use crate::registry::{self, Route};
use crate::stored::Origin;
use crate::{Documents, Error, Result};

/// The revision of an execution that makes an event call. No machine's has a space.
pub(crate) const EVENT_CALL: &str = "event call/1";

/// As Lambda does, it tries twice more after a minute and two, and for six hours at most. A call
/// that a crash cut short is not counted.
const EVENT_CALL_DEFINITION: &str = r#"{
    "StartAt": "Invoke", "TimeoutSeconds": 21600,
    "States": {"Invoke": {
        "Type": "Task", "Resource": "arn:aws:states:::lambda:invoke", "End": true,
        "Retry": [
            {"ErrorEquals": ["States.DataLimitExceeded"], "MaxAttempts": 0},
            {"ErrorEquals": ["Lambda.SdkClientException"], "MaxAttempts": 1000, "BackoffRate": 1},
            {"ErrorEquals": ["States.ALL"], "MaxAttempts": 2, "IntervalSeconds": 60}
        ]
    }}
}"#;

/// The revision of an execution that follows a job for which no task waits.
pub(crate) const DETACHED_JOB: &str = "detached job/1";

const DETACHED_JOB_DEFINITION: &str = r#"{
    "StartAt": "Follow",
    "States": {"Follow": {
        "Type": "Task", "Resource": "arn:aws:states:::batch:submitJob.sync", "End": true
    }}
}"#;

/// How many bursts of one program run at once.
pub(crate) static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(2, usize::from));

/// What an entry of a cache counts for, besides a definition's text.
const ENTRY_BYTES: usize = 1024;

/// A revision, compiled.
pub(crate) struct Program {
    pub definition: Arc<Definition>,
    pub role_arn: Arc<str>,
    pub express: bool,
    pub scope: AccessScope,
    /// The ARNs of the activities that it names.
    activities: Vec<Arc<str>>,
    /// Whether its latest burst took long, which its size alone cannot foretell.
    pub was_slow: std::sync::atomic::AtomicBool,
    pub threads: Semaphore,
    size: usize,
}

impl Program {
    pub(crate) fn names_activities(&self) -> bool {
        !self.activities.is_empty()
    }

    fn compile(text: &str, edition: Edition, role_arn: &str, express: bool) -> Result<Self> {
        let definition = Definition::restore(text, edition)
            .map_err(|problems| Error::damaged(Diagnostic::summarize(&problems)))?;
        let mut activities = Vec::new();
        for state in definition.states() {
            if let Kind::Task(task) = &state.kind
                && matches!(task.resource.kind, ResourceKind::Activity { .. })
            {
                activities.push(task.resource.arn.clone());
            }
        }
        activities.sort();
        activities.dedup();
        Ok(Self {
            definition: Arc::new(definition),
            role_arn: role_arn.into(),
            express,
            scope: AccessScope::default(),
            activities,
            was_slow: false.into(),
            threads: Semaphore::new(*CORES),
            size: ENTRY_BYTES + text.len(),
        })
    }
}

/// One of the revisions that a start may go to.
pub(crate) struct Target {
    pub route: Route,
    pub program: Arc<Program>,
}

#[derive(Default)]
pub(crate) struct Programs {
    compiled: Mutex<Generations<(String, Edition), Arc<Program>, { 4 << 20 }>>,
    registry: Mutex<Registry>,
}

#[derive(Default)]
struct Registry {
    edits: Option<u64>,
    targets: Generations<String, Arc<[Target]>, { 4 << 20 }>,
    activities: Generations<String, bool, { 16 << 20 }>,
    /// The names of the machines that are being deleted.
    deleting: HashSet<String>,
}

impl Programs {
    /// The count of edits that what it remembers is true for.
    pub(crate) fn edits(&self) -> Option<u64> {
        self.registry.lock().edits
    }

    /// Drops what any edit since the last refresh may have made untrue.
    pub(crate) fn refresh(&self, db: &mut Session) -> Result<()> {
        let edits = Some(db.edits()?);
        if edits > self.edits() {
            let deleting = registry::machines_being_deleted(&mut documents(db))?;
            let deleting = deleting.iter().map(|arn| crate::names::machine_name(arn).to_owned());
            let fresh = Registry { edits, deleting: deleting.collect(), ..Registry::default() };
            let mut registry = self.registry.lock();
            if edits > registry.edits {
                *registry = fresh;
            }
        }
        Ok(())
    }

    /// Reads something from the registry, and has it remembered unless an edit came in between.
    fn learn<T>(
        &self,
        read: impl FnOnce() -> Result<T>,
        remember: impl FnOnce(&mut Registry, &T),
    ) -> Result<T> {
        let edits = self.edits();
        let found = read()?;
        let mut registry = self.registry.lock();
        if registry.edits == edits {
            remember(&mut registry, &found);
        }
        Ok(found)
    }

    pub(crate) fn is_deleting(&self, machine_name: &str) -> bool {
        self.registry.lock().deleting.contains(machine_name)
    }

    /// The program of an execution that began as `origin` says.
    pub(crate) fn of(&self, db: &mut Session, origin: &Origin) -> Result<Arc<Program>> {
        let edition = origin.edition.map_or(Some(Edition::First), Edition::from_number);
        let edition = edition.ok_or_else(|| Error::damaged("a later release began it"))?;
        match origin.revision.as_str() {
            EVENT_CALL => Self::event_call(),
            DETACHED_JOB => Self::detached_job(),
            revision => self.compiled(db, revision, edition),
        }
    }

    pub(crate) fn event_call() -> Result<Arc<Program>> {
        static PROGRAM: LazyLock<Result<Arc<Program>>> = LazyLock::new(|| {
            Program::compile(EVENT_CALL_DEFINITION, Edition::Current, "", false).map(Arc::new)
        });
        PROGRAM.clone()
    }

    pub(crate) fn detached_job() -> Result<Arc<Program>> {
        static PROGRAM: LazyLock<Result<Arc<Program>>> = LazyLock::new(|| {
            Program::compile(DETACHED_JOB_DEFINITION, Edition::Current, "", false).map(Arc::new)
        });
        PROGRAM.clone()
    }

    fn compiled(&self, db: &mut Session, revision: &str, edition: Edition) -> Result<Arc<Program>> {
        let key = (revision.to_owned(), edition);
        if let Some(program) = self.compiled.lock().get(&key) {
            return Ok(program.clone());
        }
        let stored = registry::revision(&mut documents(db), revision)?;
        let program =
            Program::compile(&stored.definition, edition, &stored.role_arn, stored.express)?;
        let program = Arc::new(Program { scope: stored.scope, ..program });
        self.compiled.lock().put(key, program.clone(), program.size);
        Ok(program)
    }

    /// Where a start of this machine, version or alias may go, if that is remembered.
    pub(crate) fn known_targets(&self, arn: &str) -> Option<Arc<[Target]>> {
        self.registry.lock().targets.get(arn).cloned()
    }

    pub(crate) fn targets(&self, db: &mut Session, arn: &str) -> Result<Arc<[Target]>> {
        if let Some(targets) = self.known_targets(arn) {
            return Ok(targets);
        }
        let read = || {
            let mut targets = Vec::new();
            for route in registry::routes(&mut documents(db), arn)? {
                let program = self.compiled(db, &route.revision, Edition::Current)?;
                self.missing_activities(db, &program)?;
                targets.push(Target { route, program });
            }
            Ok(Arc::from(targets))
        };
        self.learn(read, |registry, targets: &Arc<[Target]>| {
            let size = targets.iter().map(|target| target.program.size).sum();
            registry.targets.put(arn.to_owned(), targets.clone(), size);
        })
    }

    /// Whether an activity exists, if that is remembered.
    pub(crate) fn known_activity(&self, arn: &str) -> Option<bool> {
        self.registry.lock().activities.get(arn).copied()
    }

    pub(crate) fn activity_exists(&self, db: &mut Session, arn: &str) -> Result<bool> {
        if let Some(exists) = self.known_activity(arn) {
            return Ok(exists);
        }
        self.learn(
            || registry::activity_exists(&mut documents(db), arn),
            |registry, exists| registry.activities.put(arn.to_owned(), *exists, ENTRY_BYTES),
        )
    }

    /// The activities that a program names and that do not exist, if that is remembered.
    pub(crate) fn known_missing_activities(&self, program: &Program) -> Option<Vec<Arc<str>>> {
        missing_among(program, |arn| self.known_activity(arn).ok_or(())).ok()
    }

    pub(crate) fn missing_activities(
        &self,
        db: &mut Session,
        program: &Program,
    ) -> Result<Vec<Arc<str>>> {
        missing_among(program, |arn| self.activity_exists(db, arn))
    }
}

fn missing_among<E>(
    program: &Program,
    mut exists: impl FnMut(&str) -> Result<bool, E>,
) -> Result<Vec<Arc<str>>, E> {
    let mut missing = Vec::new();
    for arn in &program.activities {
        if !exists(arn)? {
            missing.push(arn.clone());
        }
    }
    Ok(missing)
}

/// None of these reads depends on the time.
fn documents(db: &mut Session) -> Documents<'_> {
    Documents::new(db, Timestamp::default())
}
