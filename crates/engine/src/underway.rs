//! What is under way across all machines and may need a person: tasks that wait for an answer, Map
//! Runs, and executions that are set aside. Its cost does not grow with the number of executions.

use dandori_store::{ExecutionId, Partitions, Session};

use crate::queries::describe_map_run;
use crate::stored::{Entry, Outgoing, record};
use crate::{Engine, ExecutionSummary, MapRunDetail, Result};

/// A machine's waiting tasks are counted up to this.
const MOST_COUNTED: u64 = 1000;
/// So many of the executions that are set aside are looked at.
const MOST_SET_ASIDE: usize = 200;

/// The oldest of each kind, within the caller's scope.
#[derive(Clone, Debug, Default)]
pub struct Underway {
    pub callbacks: Vec<Callbacks>,
    /// How many machines have waiting tasks, listed or not.
    pub waiting_machines: usize,
    pub map_runs: Vec<MapRunDetail>,
    /// How many Map Runs are running, listed or not.
    pub running_map_runs: usize,
    pub set_aside: Vec<ExecutionSummary>,
}

/// One machine's tasks that wait for their tokens to be answered.
#[derive(Clone, Debug)]
pub struct Callbacks {
    /// With the Map state's label, if they are in a Map Run's children.
    pub machine: String,
    pub count: u64,
    /// Whether there may be more than `count`.
    pub is_capped: bool,
    /// The oldest executions, each with the name of the state that waits.
    pub oldest: Vec<(ExecutionSummary, String)>,
}

impl Engine {
    /// Lists up to `rows` Map Runs and as many machines, with up to `tasks` waiting tasks of each.
    pub async fn underway(&self, rows: usize, tasks: usize) -> Result<Underway> {
        let engine = self.clone();
        self.shared().read(move |db| engine.read_underway(db, rows, tasks)).await
    }

    fn read_underway(&self, db: &mut Session, rows: usize, tasks: usize) -> Result<Underway> {
        let (scope, mut underway) = (self.scope(), Underway::default());

        let mut machines = db.machines_with_callbacks()?;
        machines.retain(|machine| scope.has_machine(machine));
        underway.waiting_machines = machines.len();
        for machine in machines.into_iter().take(rows) {
            underway.callbacks.push(self.read_callbacks(db, machine, tasks)?);
        }

        let mut runs = db.running_map_runs(Partitions::ALL)?;
        runs.retain(|run| scope.owns(&run.arn));
        underway.running_map_runs = runs.len();
        for run in runs.into_iter().take(rows) {
            if let Some(parent) = self.skim(db, run.execution)? {
                // One that is damaged must not hide the others.
                underway.map_runs.extend(describe_map_run(db, run, &parent).ok());
            }
        }

        for id in db.damaged_executions(Partitions::ALL)?.into_iter().take(MOST_SET_ASIDE) {
            let entry = self.skim(db, id)?.filter(|it| scope.has_machine(&it.row.machine));
            underway.set_aside.extend(entry.filter(Entry::is_running).map(|it| it.summary()));
        }
        Ok(underway)
    }

    fn read_callbacks(&self, db: &mut Session, machine: String, tasks: usize) -> Result<Callbacks> {
        let mut oldest = Vec::new();
        for attempt in db.callbacks(&machine, tasks)? {
            let state = record::skim(&attempt.record).map(|it: Outgoing| it.call.state);
            let execution = self.skim(db, attempt.execution)?;
            oldest.extend(execution.map(|it| (it.summary(), state.unwrap_or_default())));
        }
        let count = db.count_callbacks(&machine, MOST_COUNTED)?;
        Ok(Callbacks { machine, count, is_capped: count == MOST_COUNTED, oldest })
    }

    fn skim(&self, db: &mut Session, id: ExecutionId) -> Result<Option<Entry>> {
        Ok(db.execution(id)?.map(|row| Entry::skim(row, self.options())))
    }
}
