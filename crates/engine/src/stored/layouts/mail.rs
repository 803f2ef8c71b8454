//! The rows of the inbox.

use dandori_interpreter::Signal;
use dandori_store::{MapRunId, NodeId, Ticket};

use crate::access::{AccessScope, Note};
use crate::message::{Answer, Launch, NextRevision, Order, Report, Request};
use crate::stored::{Mail, Refusal, ReturnAddress};
use crate::{AttemptId, Caller, Code, Task};

variants!(Mail {
    0: Request(0: request, 1: reply_to; 2: audit),
    1: Reply(0: id, 1: outcome),
    2: Cancel(0: ticket),
});
stored_as!(NodeId as i64, |id| id.0, |id| Some(Self(id)));
stored_as!(MapRunId as i64, |id| id.0, |id| Some(Self(id)));
stored_as!(Ticket as i64, |id| id.0, |id| Some(Self(id)));
stored_as!(Code as String, |code| code.as_str().to_owned(), |name| Self::parse(&name));
layout!(ReturnAddress { 0: node, 1: id });
layout!(Note { 0: who, 1: address, 2: action, 3: target, 4: detail, 5: execution, 6: is_express });
layout!(Refusal { 0: code, 1: message });
variants!(Request {
    0: Start(0: launch),
    1: Execution(0: execution, 1: order),
    2: UpdateMapRun(0: run, 1: settings),
});
layout!(Launch { 0: machine_arn, 1: name, 2: input, 3: trace_header, 4: synchronous, 5: parent });
variants!(Order {
    0: Signal(0: signal),
    1: Report { 0: attempt, 1: ticket, 2: report, 3: log },
    2: Adopt { 0: attempt, 1: ticket; 2: never_left },
    3: Take { 0: attempt, 1: worker },
    4: Redrive { 0: client_token },
    5: Send { 0: attempt, 1: ticket },
    6: ChildStarted { 0: attempt, 1: child, 2: response },
    7: Reopen { 0: round },
    8: Watch {},
    9: Claim { 0: attempt, 1: ticket, 2: holder },
    20: Revise { 0: client_token, 1: revision },
    21: RedriveFailures { 0: run, 1: revision },
});
layout!(NextRevision { 0: revised, 1: version, 2: redrives });
variants!(Signal {
    0: Start {},
    1: Tick {},
    2: Sent { 0: attempt, 1: worker },
    3: Returned { 0: attempt, 1: result },
    4: Completed { 0: attempt, 1: result },
    5: Heartbeat { 0: attempt },
    6: Stop(0: failure),
    7: Redrive {},
    8: Fail(0: failure),
    9: Revise(0: revised),
});
// In format 1, number 0 asked leave to send a call. No attempt of that format is being cancelled, so
// it changes nothing.
variants!(Report {
    0: Cancelled {},
    1: Returned(0: result),
    2: Completed(0: result),
    3: Mocked(0: result),
    4: Accepted { 0: response, 1: event },
    10: Progress { 0: submitted, 1: job },
});
variants!(Answer {
    0: Done(0: at),
    1: Stale {},
    2: Started { 0: arn, 1: started },
    3: Task { 0: token, 1: input },
    4: Claimed(0: task),
});
layout!(Task {
    0: call,
    1: caller,
    2: execution_arn,
    3: machine_name,
    4: test_case,
    5: token,
    6: scope,
    7: id,
    8: is_detached
});
stored_as!(AttemptId as String, |id| id.0.to_string(), |text| text.parse().ok().map(Self));
stored_as!(AccessScope as String, |scope| serde_json::json!(scope).to_string(), |text| {
    serde_json::from_str(&text).ok()
});
layout!(Caller { 0: machine_arn, 1: role_arn });
