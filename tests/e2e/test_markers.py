"""`marker` in the item reader `catalog:find`: what is new since the last success."""

import json

import pytest
from workflows import failure, output

CONFIG = 'buckets.lake = "lake"\n[catalog]\nrefresh = "off"\n'


def machine(*, fails=False, reader=None, **parameters):
    each = {
        "Type": "Map",
        "ItemReader": {
            "Resource": "arn:dandori:states:::catalog:find",
            "Parameters": {"prefix": "ds", "marker": "nightly"} | parameters,
        }
        | (reader or {}),
        "ItemProcessor": {
            "ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "EXPRESS"},
            "StartAt": "Key",
            "States": {"Key": {"Type": "Pass", "OutputPath": "$.key", "End": True}},
        },
        "Next": "Last",
    }
    last = {"Type": "Fail", "Error": "Late"} if fails else {"Type": "Succeed"}
    return {"StartAt": "Each", "States": {"Each": each, "Last": last}}


@pytest.fixture
def deliver(dandori, tmp_path):
    (tmp_path / "dandori.toml").write_text(CONFIG)

    def write_and_scan(key, body="1"):
        (tmp_path / "lake" / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "lake" / key).write_text(body)
        dandori("catalog", "scan", "s3://lake")

    return write_and_scan


def test_only_success_moves_a_marker_between_runs(deliver, dandori, tmp_path):
    def run(status=0, **options):
        (tmp_path / "new.json").write_text(json.dumps(machine(**options)))
        done = dandori("run", "new.json", status=status)
        return None if status else json.loads(done.stdout)

    deliver("ds/a")
    deliver("other/x")
    assert run() == ["ds/a"]
    assert run() == []
    deliver("ds/b")
    run(status=1, fails=True)
    deliver("ds/a", "overwritten")
    deliver("other/y")
    assert run() == ["ds/a", "ds/b"]
    assert run() == []
    assert run(prefix="other") == ["other/x", "other/y"]
    assert run(marker="another") == ["ds/a", "ds/b"]


def test_a_server_moves_a_marker_and_refuses_what_would_skip_objects(deliver, serve):
    server = serve(config=CONFIG)
    deliver("ds/a")
    assert output(server.execute(machine())) == ["ds/a"]
    deliver("ds/b")
    assert server.execute(machine(fails=True))["error"] == "Late"
    limited = machine(reader={"ReaderConfig": {"MaxItems": 1}})
    assert "MaxItems" in failure(server.execute(limited))[1]
    assert "leave out" in failure(server.execute(machine(at="previous")))[1]
    deliver("ds/c")
    assert output(server.execute(machine())) == ["ds/b", "ds/c"]
    assert output(server.execute(machine())) == []


class Held:
    """A machine whose items, and then whose end, each wait until the test answers them."""

    def __init__(self, server):
        self.server = server
        self.activity = server.sfn.create_activity(name="held")["activityArn"]
        definition = machine()
        hold = {"Type": "Task", "Resource": self.activity, "End": True}
        each = definition["States"]["Each"]
        each["MaxConcurrency"] = 1
        each["ItemProcessor"]["ProcessorConfig"]["ExecutionType"] = "STANDARD"
        each["ItemProcessor"]["States"]["Key"] = hold
        definition["States"]["Last"] = hold | {"Parameters": {"key": "end"}}
        self.machine = server.create(definition)

    def take(self, key):
        task = self.server.sfn.get_activity_task(activityArn=self.activity)
        assert json.loads(task["input"])["key"] == key
        return task["taskToken"]

    def succeed(self, token):
        self.server.sfn.send_task_success(taskToken=token, output="{}")

    def pass_all(self, *keys):
        for key in keys:
            self.succeed(self.take(key))

    def fail(self, execution, key):
        self.server.sfn.send_task_failure(taskToken=self.take(key), error="No")
        assert self.server.wait(execution)["status"] == "FAILED"


def test_a_crash_neither_skips_objects_nor_repeats_them(deliver, serve):
    server = serve(config=CONFIG)
    held = Held(server)
    for key in ("ds/a", "ds/b", "ds/c"):
        deliver(key)
    execution = server.begin(held.machine)
    held.pass_all("ds/a")
    token = held.take("ds/b")
    server.kill()
    deliver("ds/d")
    server.start()
    held.succeed(token)
    held.pass_all("ds/c")

    # This time it dies as the execution succeeds, before the marker can have moved.
    token = held.take("end")
    server.kill()
    server.start()
    held.succeed(token)
    assert server.wait(execution)["status"] == "SUCCEEDED"
    server.kill()
    server.start()
    assert output(server.execute(machine())) == ["ds/d"]
    assert output(server.execute(machine())) == []


@pytest.mark.parametrize("failing", ["ds/b", "end"])
def test_a_redrive_moves_a_marker_only_as_far_as_it_read(deliver, serve, failing):
    server = serve(config=CONFIG)
    held, steps = Held(server), ["ds/a", "ds/b", "ds/c", "end"]
    for key in steps[:-1]:
        deliver(key)
    execution = server.begin(held.machine)
    held.pass_all(*steps[: steps.index(failing)])
    held.fail(execution, failing)
    deliver("ds/d")
    server.sfn.redrive_execution(executionArn=execution)
    held.pass_all(*steps[steps.index(failing) :])
    assert server.wait(execution)["status"] == "SUCCEEDED"
    assert output(server.execute(machine())) == ["ds/d"]


def test_a_late_redrive_does_not_move_a_marker_back(deliver, serve):
    server = serve(config=CONFIG)
    held = Held(server)
    deliver("ds/a")
    execution = server.begin(held.machine)
    held.fail(execution, "ds/a")
    deliver("ds/b")
    assert output(server.execute(machine())) == ["ds/a", "ds/b"]
    server.sfn.redrive_execution(executionArn=execution)
    held.pass_all("ds/a", "end")
    assert server.wait(execution)["status"] == "SUCCEEDED"
    assert output(server.execute(machine())) == []
