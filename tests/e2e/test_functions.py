"""Local functions: runtimes, failures, limits, and what a restart does to calls."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import eventually

HANDLERS = """
import decimal, os, pathlib, subprocess, time

def handler(event, context):
    do = event.get("do")
    if do == "raise":
        raise KeyError("nope")
    if do == "garble":
        raise ValueError("no " + os.fsdecode(b"\\xff"))
    if do == "exit":
        print("last words", flush=True)
        os._exit(3)
    if do == "hang":
        child = subprocess.Popen(["sleep", "300"])
        pathlib.Path("pids.new").write_text(f"{os.getpid()} {child.pid}")
        os.rename("pids.new", "pids")
        time.sleep(300)
    if do == "large":
        return "x" * event["bytes"]
    if do == "hold":
        print("now holding")
        with open("calls", "a") as calls:
            calls.write(f"{event['n']}\\n")
        while not os.path.exists("go"):
            time.sleep(0.01)
    print("seen", event)
    return {"event": event, "pid": os.getpid(), "name": context.function_name,
            "left": context.get_remaining_time_in_millis(), "half": decimal.Decimal("0.5"),
            "env": dict(os.environ)}
"""
NODE = """
exports.handler = async (event, context) => {
  if (event.do === "raise") throw new RangeError("nope");
  if (event.do === "garble") throw new RangeError("no " + "😀".slice(0, 1));
  return { event, pid: process.pid, name: context.functionName };
};
exports.callback = (event, context, done) => setTimeout(() => done(null, event), 1);
exports.silent = () => {};
"""
BOOTSTRAP = f"""#!{sys.executable}
import os, urllib.request
api = f"http://{{os.environ['AWS_LAMBDA_RUNTIME_API']}}/2018-06-01/runtime/invocation"
while True:
    with urllib.request.urlopen(f"{{api}}/next") as work:
        request_id, event = work.headers["Lambda-Runtime-Aws-Request-Id"], work.read()
    urllib.request.urlopen(f"{{api}}/{{request_id}}/response", event).close()
"""
PYTHON = f'runtime = "python"\nhandler = "app.handler"\ncommand = ["{sys.executable}"]'
CONFIG = f"""
[functions.python]
{PYTHON}
env = {{ GIVEN = "yes", PASSED = {{ env = "OUTER" }} }}
[functions.brief]
{PYTHON}
timeout = "300ms"
[functions.repeatable]
{PYTHON}
idempotent = true
[functions.ric]
runtime = "provided"
command = ["{sys.executable}", "-m", "awslambdaric", "app.handler"]
[functions.provided]
runtime = "provided"
[functions]
node = {{ runtime = "node", handler = "index.handler" }}
callback = {{ runtime = "node", handler = "index.callback" }}
silent = {{ runtime = "node", handler = "index.silent" }}
module = {{ runtime = "node", handler = "module.handler" }}
no-node-module = {{ runtime = "node", handler = "missing.handler" }}
no-python-module = {{ runtime = "python", handler = "missing.handler" }}
cat = {{ runtime = "command", command = ["cat"] }}
rubbish = {{ runtime = "command", command = ["echo", "not json"] }}
endless = {{ runtime = "command", command = ["yes"] }}
false = {{ runtime = "command", command = ["false"] }}
absent = {{ runtime = "command", command = ["./absent"] }}
asleep = {{ runtime = "command", command = ["sleep", "300"], timeout = 0.2 }}
declines = {{ runtime = "command", command = ["sh", "declines.sh"] }}
"""


@pytest.fixture
def server(serve, tmp_path):
    (tmp_path / "app.py").write_text(HANDLERS)
    (tmp_path / "index.js").write_text(NODE)
    (tmp_path / "module.mjs").write_text("export const handler = async (event) => event;")
    (tmp_path / "declines.sh").write_text("""echo '{"errorType": "Declined"}'; exit 1""")
    (tmp_path / "bootstrap").write_text(BOOTSTRAP)
    (tmp_path / "bootstrap").chmod(0o755)
    return serve(config=CONFIG, env={"OUTER": "passed", "PRIVATE": "kept"})


def task(resource, **fields):
    state = {"Type": "Task", "Resource": resource, "End": True, **fields}
    return {"StartAt": "Call", "States": {"Call": state}}


def calling(name):
    return task(f"arn:aws:lambda:us-east-1:123456789012:function:{name}")


def output(execution):
    assert execution["status"] == "SUCCEEDED", execution
    return json.loads(execution["output"])


def hanging(folder):
    """The ids of a handler that hangs and of the process that it started."""
    eventually((folder / "pids").exists)
    return (folder / "pids").read_text().split()


def are_gone(pids):
    states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True)
    return all(state.startswith(b"Z") for state in states.stdout.split())


def calls(folder):
    return (folder / "calls").read_text().split() if (folder / "calls").exists() else []


@pytest.mark.parametrize(
    ("name", "error"), [("python", "KeyError"), ("ric", "KeyError"), ("node", "RangeError")]
)
def test_a_handler_stays_warm_through_results_and_errors(server, name, error):
    first = output(server.execute(calling(name), {"text": "段取り"}))
    assert (first["event"], first["name"]) == ({"text": "段取り"}, name)
    failed = server.execute(calling(name), {"do": "raise"})
    assert failed["error"] == json.loads(failed["cause"])["errorType"] == error
    assert output(server.execute(calling(f"{name}:live")))["pid"] == first["pid"]


@pytest.mark.parametrize(("name", "error"), [("python", "ValueError"), ("node", "RangeError")])
def test_half_a_surrogate_pair_does_not_hide_an_error(server, name, error):
    failed = server.execute(calling(name), {"do": "garble"})
    assert (failed["error"], json.loads(failed["cause"])["errorMessage"]) == (error, "no \ufffd")


def test_other_kinds_of_function(server):
    event = {"text": "x" * 200_000}
    for name in ["provided", "callback", "module", "cat"]:
        assert output(server.execute(calling(name), event)) == event, name
    for _ in range(2):
        assert output(server.execute(calling("silent"))) is None


def test_a_node_handler_may_import_process_and_finds_its_input_empty(serve, tmp_path):
    handler = "export const handler = () => process.stdin.toArray()"
    (tmp_path / "index.mjs").write_text(f'import process from "node:process"; {handler}')
    server = serve(config='functions.f = { runtime = "node", handler = "index.handler" }')
    for _ in range(2):
        assert output(server.execute(calling("f"))) == []


def test_a_process_that_ends_after_its_result_does_not_take_the_next_call_with_it(serve, tmp_path):
    # It lingers, so that the next call is in its socket by the time that it ends.
    linger = "const end = Date.now() + 100; while (Date.now() < end); process.exit()"
    handler = f"exports.handler = async (n) => (setImmediate(() => {{ {linger} }}), n)"
    (tmp_path / "index.js").write_text(handler)
    server = serve(config='functions.f = { runtime = "node", handler = "index.handler" }')
    each = {"Type": "Map", "MaxConcurrency": 1, "ItemProcessor": calling("f"), "End": True}
    assert output(server.execute({"StartAt": "M", "States": {"M": each}}, [1, 2, 3])) == [1, 2, 3]


def test_lambda_invoke_wraps_the_result_in_a_clean_environment(server, tmp_path):
    def invoke(**parameters):
        definition = task("arn:aws:states:::lambda:invoke", Parameters=parameters)
        return output(server.execute(definition))

    result = invoke(FunctionName="python", Payload={"a": 1})
    assert (result["StatusCode"], result["ExecutedVersion"]) == (200, "$LATEST")
    payload = result["Payload"]
    assert (payload["event"], payload["half"]) == ({"a": 1}, 0.5)
    assert 0 < payload["left"] <= 900_000
    assert (payload["env"]["GIVEN"], payload["env"]["PASSED"]) == ("yes", "passed")
    assert not {"PRIVATE", "AWS_SECRET_ACCESS_KEY"} & set(payload["env"])
    assert result["SdkResponseMetadata"]["RequestId"] in server.log.read_text()

    held = invoke(FunctionName="python", Payload={"do": "hold", "n": 1}, InvocationType="Event")
    assert held["StatusCode"] == 202
    eventually(lambda: calls(tmp_path) == ["1"])


def test_the_sdk_integration_gives_text_and_does_not_fail_with_the_function(server):
    def invoke(**parameters):
        definition = task("arn:aws:states:::aws-sdk:lambda:invoke", Parameters=parameters)
        return output(server.execute(definition))

    assert invoke(FunctionName="cat", Payload={"a": 1}) == {
        "ExecutedVersion": "$LATEST",
        "Payload": '{"a":1}',
        "StatusCode": 200,
    }
    raised = invoke(FunctionName="python", Payload='{"do": "raise"}')
    assert (raised["StatusCode"], raised["FunctionError"]) == (200, "Unhandled")
    assert json.loads(raised["Payload"])["errorType"] == "KeyError"
    assert invoke(FunctionName="cat", InvocationType="Event") == {"Payload": "", "StatusCode": 202}


def test_every_fault_fails_its_task_by_name(server):
    for name, event, error, cause in [
        ("python", {"do": "exit"}, "Runtime.ExitError", "last words"),
        ("python", {"do": "large", "bytes": 300_000}, "States.DataLimitExceeded", "size"),
        ("python", {"do": "large", "bytes": 17 << 20}, "Function.ResponseSizeTooLarge", "larger"),
        ("no-python-module", {}, "Runtime.ImportModuleError", "missing"),
        ("no-node-module", {}, "Runtime.ImportModuleError", "missing"),
        ("rubbish", {}, "Runtime.InvalidResponse", "not json"),
        ("endless", {}, "Function.ResponseSizeTooLarge", "larger"),
        ("false", {}, "Runtime.ExitError", "exit status: 1"),
        ("absent", {}, "Runtime.InvalidEntrypoint", "absent"),
        ("asleep", {}, "Sandbox.Timedout", "0.20 seconds"),
        ("declines", {}, "Declined", "errorType"),
        ("misspelt", {}, "States.Permissions", "[functions]"),
    ]:
        failed = server.execute(calling(name), event)
        assert (failed.get("error"), cause in failed.get("cause", "")) == (error, True), failed
    assert output(server.execute(calling("python")))["name"] == "python"


def test_a_task_token_stays_out_of_the_log(server):
    parameters = {"FunctionName": "python", "Payload": {"token.$": "$$.Task.Token"}}
    definition = task("arn:aws:states:::lambda:invoke.waitForTaskToken", Parameters=parameters)
    execution = server.begin(server.create(definition))
    submitted = eventually(
        lambda: [e for e in server.history(execution) if e["type"] == "TaskSubmitted"]
    )
    result = json.loads(submitted[0]["taskSubmittedEventDetails"]["output"])
    token = result["Payload"]["event"]["token"]
    server.sfn.send_task_success(taskToken=token, output="7")
    assert output(server.wait(execution)) == 7
    assert "seen" in server.log.read_text()
    assert token not in server.log.read_text()


@pytest.mark.parametrize("end", ["timeout", "stop", "kill"])
def test_no_process_is_left_behind(server, tmp_path, end):
    machine = server.create(calling("brief" if end == "timeout" else "python"))
    execution = server.begin(machine, {"do": "hang"})
    pids = hanging(tmp_path)
    if end == "timeout":
        assert server.wait(execution)["error"] == "Sandbox.Timedout"
    elif end == "stop":
        server.sfn.stop_execution(executionArn=execution)
    else:
        server.kill()
    eventually(lambda: are_gone(pids), 5)


@pytest.mark.parametrize(
    ("name", "sign", "queued", "failed", "repeated"),
    [
        ("python", signal.SIGKILL, 1000, 8, 0),
        ("python", signal.SIGTERM, 1000, 0, 0),
        ("repeatable", signal.SIGKILL, 10, 0, 8),
    ],
)
def test_a_restart_with_calls_in_flight(server, tmp_path, name, sign, queued, failed, repeated):
    machine, total = server.create(calling(name), name="held"), 8 + queued

    def start(n):
        body = {"name": str(n), "input": {"do": "hold", "n": n}}
        assert server.http("/api/v1/machines/held/executions", body)[0] < 300

    def having(status):
        pages = server.sfn.get_paginator("list_executions").paginate(
            stateMachineArn=machine, statusFilter=status, maxResults=1000
        )
        return [execution for page in pages for execution in page["executions"]]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(start, range(total)))
    in_flight = eventually(lambda: len(calls(tmp_path)) == 8 and calls(tmp_path))
    server.process.send_signal(sign)
    if sign == signal.SIGKILL:
        server.process.wait()
    (tmp_path / "go").touch()
    server.process.wait(30)
    server.start()

    eventually(lambda: not having("RUNNING"), 60)
    assert len(set(calls(tmp_path))) == total == len(calls(tmp_path)) - repeated
    assert len(having("SUCCEEDED")) == total - failed
    for execution in having("FAILED"):
        assert execution["name"] in in_flight
        assert server.wait(execution["executionArn"])["error"] == "Lambda.SdkClientException"


def test_a_worker_serves_an_activity(server, binary, tmp_path):
    command = [binary, "worker", "work", "--function", "python", "--heartbeat", "100ms"]
    env = os.environ | {"DANDORI_DATA": str(server.data), "OUTER": ""}
    worker = subprocess.Popen(command, cwd=tmp_path, env=env)
    try:
        activity = server.sfn.create_activity(name="work")["activityArn"]
        definition = task(activity, HeartbeatSeconds=2)
        assert output(server.execute(definition, {"a": 1}))["event"] == {"a": 1}
        assert server.execute(definition, {"do": "raise"})["error"] == "KeyError"
        for size in (300_000, 3_000_000):
            large = server.execute(definition, {"do": "large", "bytes": size})
            assert large["error"] == "States.DataLimitExceeded"

        stopped = server.begin(server.create(definition), {"do": "hang"})
        pids = hanging(tmp_path)
        server.sfn.stop_execution(executionArn=stopped)
        eventually(lambda: are_gone(pids), 5)

        # Neither the server's crash nor the worker's own stop loses a task in hand.
        held = server.begin(server.create(task(activity)), {"do": "hold", "n": 1})
        eventually(lambda: calls(tmp_path))
        server.kill()
        worker.terminate()
        (tmp_path / "go").touch()
        server.start()
        assert server.wait(held)["status"] == "SUCCEEDED"
        assert worker.wait(10) == 0
    finally:
        worker.kill()
        worker.wait()


def test_a_task_can_call_the_servers_own_api(server):
    machine = server.create(calling("cat"), name="described")
    describe = "arn:aws:states:::aws-sdk:sfn:describeStateMachine"
    definition = task(describe, Parameters={"StateMachineArn.$": "$"})
    described = output(server.execute(definition, machine))
    assert described["Name"] == "described"
    assert described["CreationDate"].endswith("Z")
    missing = server.execute(definition, f"{machine}-not")
    assert missing["error"] == "Sfn.StateMachineDoesNotExistException"


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ('runtime = "python"', "handler"),
        ('runtime = "command"', "command"),
        ('runtime = "provided"\ncode = "nowhere"', "nowhere"),
        ('runtime = "provided"\nconcurrency = 0', "concurrency"),
        ('runtime = "provided"\nenv = { A = { env = "UNSET" } }', "UNSET"),
    ],
)
def test_a_faulty_function_is_refused_at_start(dandori, tmp_path, section, cause):
    (tmp_path / "dandori.toml").write_text(f"[functions.f]\n{section}")
    assert cause in dandori("serve", "--listen", "127.0.0.1:0", status=2).stderr


def test_a_reload_gives_more_slots_to_calls_that_are_queued_already(serve, tmp_path):
    def config(slots):
        script = "touch started.$$; until [ -e go ]; do sleep 0.05; done; rm go; echo 1"
        command = json.dumps(["sh", "-c", script])
        return f'[functions.f]\nruntime = "command"\ncommand = {command}\nconcurrency = {slots}\n'

    server = serve(config=config(1))
    task = {"Type": "Task", "Resource": "arn:aws:lambda:us-east-1:123456789012:function:f"}
    machine = server.create({"StartAt": "Call", "States": {"Call": task | {"End": True}}})
    for _ in range(12):
        server.begin(machine)
    (tmp_path / "dandori.toml").write_text(config(4))
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: "reloaded" in server.log.read_text())
    (tmp_path / "go").touch()
    assert eventually(lambda: len(list(tmp_path.glob("started.*"))) >= 5)
