//! The Delta table of datasets, which is a copy for other engines. No answer depends on it.
//!
//! Others may compact, vacuum, checkpoint or delete it. Each refresh finds out what state it is in,
//! and commits whatever makes its rows those of the catalog.

mod log;

use std::collections::{BTreeMap, BTreeSet};

use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

pub(super) use self::log::Log;
use super::contents::{read_record, write_record};
use super::datasets::delta_schema;
use super::files::TableFile;
use super::index::DETAIL;
use super::sweep::began;
use super::{Catalog, Error, Result};

/// The table features that ask nothing of a writer that only adds and removes whole files.
const HARMLESS_FEATURES: [&str; 6] = [
    "appendOnly",
    "changeDataFeed",
    "domainMetadata",
    "invariants",
    "timestampNtz",
    "vacuumProtocolCheck",
];

/// The table as of one version. It is saved so that a refresh reads only the commits since the last.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct TableState {
    next_version: u64,
    files: BTreeSet<String>,
    /// The catalog's files whose rows another program has moved into files of its own.
    compacted: BTreeSet<String>,
    /// Whether other programs' files may hold anything but the rows of `compacted`.
    has_strange_rows: bool,
    protocol: Value,
    metadata: Value,
}

impl Catalog {
    /// Brings the Delta table in line with the catalog.
    pub(super) fn update_table(&self) -> Result<()> {
        let state_file = self.root.join("delta.json");
        // Without it the log is read from its start, which is only slower.
        let saved: TableState = read_record(&state_file).unwrap_or_default();
        let mut state = saved.clone();
        loop {
            let log = Log::list(self.table())?;
            state = self.catch_up(state, &log)?;
            // Read after the log, so that a commit that wins never undoes a newer one.
            let contents = self.contents()?;
            let files = contents.snapshots().flat_map(|snapshot| &snapshot.table_files);
            let (removed, added) = state.changes(files.map(|it| (&*it.name, it)).collect());
            if removed.is_empty() && added.is_empty() && state.next_version > 0 {
                break;
            }
            if let Some(obstacle) = state.obstacle(!removed.is_empty()) {
                return Err(Error::Refused(obstacle));
            }
            self.in_parallel(added.iter(), |file| -> Result<()> {
                Ok(self.table().join(&file.name).put(self.table_file(file).read()?)?)
            })?;
            let actions = actions(state.next_version, &removed, &added);
            let lines: String = actions.iter().map(|action| format!("{action}\n")).collect();
            if log.commit_file(state.next_version).put_if_absent(lines.into())? {
                state.apply(state.next_version, &actions);
                break;
            }
        }
        if state == saved { Ok(()) } else { write_record(&state_file, &state) }
    }

    /// The table's files that other programs wrote.
    pub(super) fn files_of_others(&self) -> Result<Vec<String>> {
        let state = self.catch_up(TableState::default(), &Log::list(self.table())?)?;
        Ok(state.files.into_iter().filter(|path| !is_ours(path)).collect())
    }

    fn catch_up(&self, mut state: TableState, log: &Log) -> Result<TableState> {
        if !log.reaches_back_to(state.next_version) {
            state = TableState::default();
            if let Some((version, actions)) = log.read_checkpoint()? {
                state.apply(version, &actions);
            } else if !log.reaches_back_to(0) {
                return Err(Error::Refused("its log lacks some commits".into()));
            }
        }
        let versions = state.next_version..log.next_version();
        let commits = self.in_parallel(versions.clone(), |version| log.read_commit(version))?;
        for (version, actions) in versions.zip(commits) {
            state.apply(version, &actions);
        }
        Ok(state)
    }
}

impl TableState {
    fn apply(&mut self, version: u64, actions: &[Value]) {
        for action in actions {
            if action["protocol"].is_object() {
                self.protocol = action["protocol"].clone();
            }
            if action["metaData"].is_object() {
                self.metadata = action["metaData"].clone();
            }
            for (kind, is_added) in [("add", true), ("remove", false)] {
                if let Some(path) = action[kind]["path"].as_str() {
                    self.apply_file(path, is_added, action[kind]["dataChange"] != false);
                }
            }
        }
        if self.has_strange_rows && self.files.iter().all(|path| is_ours(path)) {
            self.has_strange_rows = false;
            self.compacted.clear();
        }
        self.next_version = version + 1;
    }

    fn apply_file(&mut self, path: &str, is_added: bool, changes_rows: bool) {
        if is_added {
            self.files.insert(path.to_owned());
        } else {
            self.files.remove(path);
        }
        if !is_ours(path) && changes_rows {
            self.has_strange_rows = true;
        } else if is_ours(path) && !is_added && !changes_rows {
            self.compacted.insert(path.to_owned());
        }
    }

    /// The files to remove and to add for the table to have the rows of `wanted`.
    fn changes<'a>(
        &self,
        wanted: BTreeMap<&str, &'a TableFile>,
    ) -> (Vec<String>, Vec<&'a TableFile>) {
        // Rows cannot be taken out of a compacted file. If any has to go, all such files do.
        let keeps_compacted = !self.has_strange_rows
            && self.compacted.iter().all(|name| wanted.contains_key(name.as_str()));
        let stays = |path: &str| wanted.contains_key(path) || (keeps_compacted && !is_ours(path));
        let is_there = |name: &str| {
            self.files.contains(name) || (keeps_compacted && self.compacted.contains(name))
        };
        let removed = self.files.iter().filter(|path| !stays(path)).cloned().collect();
        (removed, wanted.values().copied().filter(|file| !is_there(&file.name)).collect())
    }

    /// Why a commit of ours could break the table's rules, if it could.
    fn obstacle(&self, removes_files: bool) -> Option<String> {
        if self.next_version == 0 {
            return None;
        }
        let (protocol, metadata) = (&self.protocol, &self.metadata);
        let listed = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let is_harmless = |feature: &Value| HARMLESS_FEATURES.iter().any(|it| feature == it);
        let unknown_feature =
            listed(&protocol["writerFeatures"]).into_iter().find(|it| !is_harmless(it));
        let writer_version = &protocol["minWriterVersion"];
        let schema = metadata["schemaString"].as_str().unwrap_or_default();
        if !schema.contains(DETAIL) || !schema.contains("noncurrent_bytes") {
            Some("it is not a table that Dandori created".into())
        } else if let Some(feature) = unknown_feature {
            Some(format!("it needs a writer with the feature {feature}"))
        } else if !matches!(writer_version.as_u64(), Some(1 | 2 | 7)) {
            Some(format!("it needs a writer of version {writer_version}"))
        } else if !listed(&metadata["partitionColumns"]).is_empty() {
            Some("it has been partitioned".into())
        } else if removes_files && metadata["configuration"]["delta.appendOnly"] == "true" {
            Some("it is append-only, and has rows that the catalog no longer has".into())
        } else {
            None
        }
    }
}

/// The catalog's files are named after their snapshots.
fn is_ours(path: &str) -> bool {
    began(path).is_some()
}

fn actions(version: u64, removed: &[String], added: &[&TableFile]) -> Vec<Value> {
    let now = Utc::now().timestamp_millis();
    let engine = concat!("dandori/", env!("CARGO_PKG_VERSION"));
    let info = json!({
        "timestamp": now,
        "operation": "WRITE",
        "engineInfo": engine,
        "txnId": Uuid::new_v4().to_string(),
    });
    let mut actions = vec![json!({"commitInfo": info})];
    if version == 0 {
        actions.push(json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}));
        actions.push(json!({"metaData": {
            "id": Uuid::new_v4().to_string(),
            "name": "datasets",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": delta_schema().to_string(),
            "partitionColumns": [],
            "configuration": {},
            "createdTime": now,
        }}));
    }
    for path in removed {
        let remove = json!({"path": path, "deletionTimestamp": now, "dataChange": true});
        actions.push(json!({"remove": remove}));
    }
    for file in added {
        actions.push(json!({"add": {
            "path": file.name,
            "partitionValues": {},
            "size": file.size,
            "modificationTime": now,
            "dataChange": true,
            "stats": json!({"numRecords": file.rows}).to_string(),
        }}));
    }
    actions
}
