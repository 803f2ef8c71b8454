//! How ARNs map to the names in the store.
//!
//! A row's machine is `NAME`, or `NAME/LABEL` for a Map Run's child. An Express execution's name
//! is followed by `:UUID`, because the same name may be used again.

use dandori_store::{ExecutionRow, Kind, Partition};
use sha2::{Digest, Sha256};

/// Labels the executions that finish what a task does not wait for. No Map state's label has a space.
pub(crate) const DETACHED: &str = "event calls";
/// Tells the name of a pool of slots from an activity's ARN.
pub(crate) const SLOTS: &str = "slots ";
/// Follows [`SLOTS`] in the name of a function's pool.
pub(crate) const FUNCTION: &str = "function ";

/// The last part of a machine's ARN.
pub(crate) fn machine_name(machine_arn: &str) -> &str {
    machine_arn.rsplit(':').next().unwrap_or_default()
}

/// A machine's name or ARN, less the label that a Map Run's children add.
pub(crate) fn without_label(machine: &str) -> &str {
    machine.split('/').next().unwrap_or_default()
}

/// The machine ARN of the children of a Map state with this label.
pub(crate) fn labelled(machine_arn: &str, label: &str) -> String {
    format!("{}/{label}", without_label(machine_arn))
}

/// The ARN of the execution in `row`.
pub(crate) fn execution_arn(machine_arn: &str, row: &ExecutionRow) -> String {
    let (account, machine) = machine_arn.split_once(":stateMachine:").unwrap_or_default();
    let kind = if row.kind == Kind::Express { ":express:" } else { ":execution:" };
    [account, kind, machine, ":", &row.name].concat()
}

/// The machine and the name under which an execution would be stored.
pub(crate) fn execution_key(arn: &str) -> Option<(&str, &str)> {
    arn.splitn(7, ':').nth(6)?.split_once(':')
}

/// The name that the user knows the execution in `row` by.
pub(crate) fn execution_name(row: &ExecutionRow) -> &str {
    row.name.split(':').next().unwrap_or_default()
}

/// The partition whose owner decides who gets an execution name.
pub(crate) fn partition_for(name: &str) -> Partition {
    Partition::of(Sha256::digest(name)[0].into())
}

/// The queue in which one share's attempts wait for a pool of slots or of workers.
pub(crate) fn queue(pool: &str, share: &str) -> String {
    if share.is_empty() { pool.to_owned() } else { format!("{pool}\n{share}") }
}

/// The function whose calls wait in a pool or a queue, if it is one of a function's.
pub(crate) fn function_of(queue: &str) -> Option<&str> {
    queue_parts(queue).0.strip_prefix(SLOTS)?.strip_prefix(FUNCTION)
}

/// The pool and the share of a queue. Format 1 had one queue for each activity, with no share.
pub(crate) fn queue_parts(queue: &str) -> (&str, &str) {
    queue.split_once('\n').unwrap_or((queue, ""))
}
