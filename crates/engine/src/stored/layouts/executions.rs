//! An execution's row, its open attempts and its logs.

use dandori_asl::Resource;
use dandori_interpreter::{Attempt, Call};
use dandori_store::ExecutionId;

use crate::stored::{ChildOf, Closed, Ending, Log, Nesting, Origin, Outgoing, Parent};

layout!(Origin {
    0: machine_arn,
    1: revision,
    2: input,
    3: trace_header,
    4: test_case,
    5: synchronous,
    6: parent,
    7: child_of; 8: edition
});
layout!(Parent { 0: execution, 1: arn, 2: attempt, 3: nesting });
variants!(Nesting {
    0: Start {},
    1: Sync {},
    2: SyncJson {},
    3: SdkStart {},
    4: SdkStartSync {},
    5: EventCall {},
    6: DetachedJob {}
});
stored_as!(ExecutionId as i64, |id| id.0, |id| Some(Self(id)));
layout!(ChildOf { 0: run_arn, 1: state, 2: items; 3: first_item });
layout!(Ending { 0: closed, 1: events, 2: first_closed, 3: redriven, 4: redrive_token; 10: revised });
layout!(Closed { 0: at, 1: outcome });

layout!(Outgoing { 0: call, 1: submitted });
layout!(Call { 0: attempt, 1: state, 2: resource, 3: parameters, 4: role_arn, 5: invocation });
layout!(Attempt { 0: frame, 1: serial });
stored_as!(Resource as std::sync::Arc<str>, |it| it.arn.clone(), |arn| arn.parse().ok());

layout!(Log { 0: state, 1: at, 2: text; 10: job });
