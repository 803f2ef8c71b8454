//! The status of a job on one of this server's queues.

use chrono::{DateTime, Utc};

use crate::{ArrayProgress, JobPhase, JobStatus};

layout!(JobStatus {
    0: id,
    1: name,
    2: queue,
    3: definition,
    4: status,
    5: reason,
    6: scheduler_id,
    7: attempt,
    8: array,
    9: created,
    10: started,
    11: stopped,
    12: log_name
});
variants!(JobPhase {
    0: Submitted {},
    1: Runnable {},
    2: Running {},
    3: Succeeded {},
    4: Failed {},
    5: Cancelled {}
});
layout!(ArrayProgress { 0: size, 1: succeeded, 2: failed });
stored_as!(DateTime<Utc> as i64, |time| time.timestamp_millis(), Self::from_timestamp_millis);
