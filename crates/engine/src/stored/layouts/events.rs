//! History events. A record is the list of one burst's.

use dandori_interpreter::{
    Detail, Event, IterationStep, MapRunStep, Outcome, Revised, Scheduled, StateKind, TaskStep,
};

layout!(Event { 0: id, 1: previous_id, 2: at, 3: frame, 4: detail });
variants!(Detail {
    0: ExecutionStarted { 0: input, 1: role_arn, 2: version_arn, 3: alias_arn },
    1: ExecutionRedriven { 0: count; 1: revised },
    2: ExecutionEnded(0: outcome),
    3: StateEntered { 0: kind, 1: name, 2: input },
    4: StateExited { 0: kind, 1: name, 2: output, 3: assigned, 4: route },
    5: StateAborted(0: kind),
    6: EvaluationFailed { 0: state, 1: location, 2: failure },
    7: Task { 0: resource, 1: step },
    8: ParallelStarted {},
    9: ParallelSucceeded {},
    10: ParallelFailed {},
    11: MapStarted { 0: length },
    12: MapSucceeded {},
    13: MapFailed {},
    14: Iteration { 0: name, 1: index, 2: step },
    15: MapRun(0: step),
});
layout!(Revised { 0: from, 1: to, 2: dropped_runs });
variants!(Outcome {
    0: Succeeded(0: output),
    1: Failed(0: failure),
    2: TimedOut(0: failure),
    3: Aborted(0: failure),
});
variants!(TaskStep {
    0: Scheduled(0: scheduled),
    1: Started { 0: worker },
    2: Submitted(0: response),
    3: SubmitFailed(0: failure),
    4: Succeeded(0: output),
    5: Failed(0: failure),
    6: TimedOut(0: failure),
});
layout!(Scheduled {
    0: parameters,
    1: region,
    2: timeout_seconds,
    3: heartbeat_seconds,
    4: role_arn; 5: serial
});
variants!(IterationStep { 0: Started {}, 1: Succeeded {}, 2: Failed {}, 3: Aborted {} });
variants!(MapRunStep {
    0: Started { 0: arn },
    1: Redriven { 0: arn, 1: count },
    2: Succeeded {},
    3: Failed(0: failure),
    4: Aborted {},
});
variants!(StateKind {
    0: Pass {},
    1: Task {},
    2: Choice {},
    3: Wait {},
    4: Succeed {},
    5: Fail {},
    6: Parallel {},
    7: Map {},
});
