"""Notifications, and what else tells of a failure. KILL_ROUNDS makes the crash tests longer."""

import itertools
import json
import os
import random
import signal
import threading
import time
from contextlib import suppress

import pytest
from botocore.exceptions import BotoCoreError, ClientError
from conftest import eventually
from postgres import Postgres
from test_check import CONFIG as LAB_CONFIG
from test_check import lab  # noqa: F401
from workflows import endpoint, one_state, task

PATH = "/services/T0/B0/kq3jd8s7fh2k4lz9"
PREFIX = "arn:aws:states:us-east-1:123456789012"
FAILS = {"StartAt": "F", "States": {"F": {"Type": "Fail", "Error": "Boom", "Cause": "<!here>"}}}
PASSES = one_state({"Type": "Pass"})


class Hook:
    """A webhook that answers with `status`, and keeps what it has accepted."""

    def __init__(self):
        self.status, self.events = 200, []

    def answer(self, request):
        status = self.status() if callable(self.status) else self.status
        if status == 200:
            self.events.append(json.loads(request.body))
        return status and (status, {}, f"Cannot POST {request.path}".encode())

    def announced(self):
        return {resource for event in list(self.events) for resource in event["resources"]}

    def wait(self, *resources, seconds=30):
        eventually(lambda: self.announced() >= set(resources), seconds)


@pytest.fixture
def hook():
    hook = Hook()
    with endpoint(hook.answer) as site:
        hook.requests, hook.env = site.requests, {"HOOK": site.url + PATH}
        yield hook


def to_hook(*lines):
    return "\n".join(["[[notifications]]", 'url = { env = "HOOK" }', *lines, ""])


def executions(server, name):
    listed = server.sfn.list_executions(stateMachineArn=f"{PREFIX}:stateMachine:{name}")
    return [it["executionArn"] for it in listed["executions"]]


def inputs(server, name):
    return [json.loads(server.wait(arn)["input"]) for arn in executions(server, name)]


def test_a_failure_is_logged_and_counted_with_no_configuration(server):
    ended = server.wait(server.begin(server.create(FAILS, "orders")))
    [line] = [it for it in server.log.read_text().splitlines() if "an execution failed" in it]
    assert "WARN" in line and ended["executionArn"] in line and "Boom" in line
    metrics = server.http("/metrics")[1].splitlines()
    assert 'dandori_executions_started_total{machine="orders"} 1' in metrics
    assert 'dandori_executions_closed_total{machine="orders",status="FAILED"} 1' in metrics
    assert 'dandori_executions_closed_total{machine="orders",status="TIMED_OUT"} 0' in metrics


def test_a_webhook_gets_the_event_a_sentence_and_a_link(serve, hook):
    config = to_hook('machines = ["orders-*"]', 'headers = { x-team = "blue" }')
    server = serve(config=config, env=hook.env)
    server.wait(server.begin(server.create(FAILS, "billing")))
    server.wait(server.begin(server.create(PASSES, "orders-fine")))
    machine = server.create(FAILS, "orders-eu")
    arn = server.begin(machine, {"order": 4711}, name="first")
    hook.wait(arn)
    [event], ended = hook.events, server.wait(arn)
    assert list(event) == [
        *["version", "id", "detail-type", "source", "account", "time", "region", "resources"],
        *["detail", "text", "link"],
    ]
    assert event["detail-type"] == "Step Functions Execution Status Change"
    assert event["source"] == "aws.states"
    assert event["detail"] == {
        "executionArn": arn,
        "stateMachineArn": machine,
        "name": "first",
        "status": "FAILED",
        "startDate": round(ended["startDate"].timestamp() * 1000),
        "stopDate": round(ended["stopDate"].timestamp() * 1000),
        "input": '{"order": 4711}',
        "inputDetails": {"included": True},
        "output": None,
        "outputDetails": None,
        "stateMachineVersionArn": None,
        "stateMachineAliasArn": None,
        "redriveCount": 0,
        "redriveDate": None,
        "redriveStatus": "REDRIVABLE",
        "redriveStatusReason": None,
        "error": "Boom",
        "cause": "<!here>",
    }
    sentence = "Execution first of orders-eu failed with Boom: &lt;!here&gt;"
    assert event["text"] == f"{sentence}\n<{event['link']}|Open in Dandori>"
    assert "Boom" in server.http(event["link"].removeprefix(server.url))[1]
    assert (hook.requests[0].path, hook.requests[0].headers["x-team"]) == (PATH, "blue")

    server.sfn.redrive_execution(executionArn=arn)
    eventually(lambda: len(hook.events) == 2)
    assert hook.events[1]["detail"]["redriveCount"] == 1 and hook.events[1]["id"] != event["id"]


def test_a_storm_is_folded_and_a_map_runs_items_are_left_to_their_parent(serve, hook):
    server = serve(config=to_hook('fold_interval = "3s"'), env=hook.env)
    processor = FAILS | {"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"}}
    tolerant = {"Type": "Map", "ItemProcessor": processor, "ToleratedFailurePercentage": 100}
    assert server.execute(one_state(tolerant), [1, 2, 3])["status"] == "SUCCEEDED"
    machine, began = server.create(FAILS, "orders"), time.monotonic()
    arns = [server.begin(machine) for _ in range(200)]
    hook.wait(*arns)
    assert hook.announced() == set(arns)
    assert len(hook.events) <= 6 + (time.monotonic() - began) / 3
    assert sum(event["detail"].get("count", 1) for event in hook.events) == 200
    summary = max(hook.events, key=lambda event: len(event["resources"]))
    count = summary["detail"]["count"]
    group = {"machine": "orders", "status": "FAILED", "error": "Boom", "count": count}
    assert summary["detail"]["groups"] == [group]
    assert f"{count} executions of orders failed with Boom" in summary["text"]


def test_a_machine_gets_each_event_with_the_payloads_that_fit(serve):
    server = serve(config='[[notifications]]\nmachine = "told"\non = ["SUCCEEDED"]')
    machine = server.create(PASSES, "echo")
    sizes = [*range(10), 200_000]
    arns = {server.begin(machine, "x" * size): size for size in sizes}
    eventually(lambda: "cannot deliver" in server.log.read_text())
    server.create(PASSES, "told")
    eventually(lambda: len(executions(server, "told")) == len(sizes))
    for event in inputs(server, "told"):
        detail, size = event["detail"], arns.pop(event["detail"]["executionArn"])
        assert json.loads(detail["output"]) == "x" * size
        assert detail["inputDetails"] == {"included": size < 10}
        assert "text" not in event


def test_notified_machines_cannot_set_themselves_off(serve, hook):
    config = '[[notifications]]\nmachine = "first"\n[[notifications]]\nmachine = "second"\n'
    server = serve(config=config + to_hook("fold_after = 0"), env=hook.env)
    child = server.create(FAILS, "child")
    start = task("states:startExecution", {"StateMachineArn": child})
    processor = start | {"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "EXPRESS"}}
    each = {"Type": "Map", "ItemsPath": "$.resources", "ItemProcessor": processor}
    server.create({"StartAt": "Each", "States": {"Each": each | {"End": True}}}, "first")
    server.create(FAILS, "second")
    server.begin(server.create(FAILS, "orders"))

    # Each is told of the order and of the other's trouble, which leads to nothing more.
    def counts():
        return [len(executions(server, name)) for name in ("first", "second", "child")]

    eventually(lambda: counts() == [2, 2, 2])
    hook.wait(*executions(server, "second"), *executions(server, "child"))
    time.sleep(1.5)
    assert counts() == [2, 2, 2]
    assert {str(it.get("caused-by")) for it in inputs(server, "first")} == {"None", "['second']"}


def test_what_waits_outlasts_a_wrong_url_a_backup_and_a_reload(serve, hook, dandori, tmp_path):
    hook.status = 404
    server = serve(config=to_hook(), env=hook.env)
    machine = server.create(FAILS, "orders")
    arn = server.begin(machine)
    eventually(lambda: "404 Not Found" in server.log.read_text())
    assert (
        'dandori_notification_failures_total{receiver="HOOK"} 0' not in server.http("/metrics")[1]
    )
    dandori("store", "backup", "copy")
    server.kill()
    assert "kq3jd8s7" not in server.log.read_text()
    assert b"kq3jd8s7" not in (tmp_path / "copy").read_bytes()

    hook.status, folder = 200, tmp_path / "restored"
    dandori("store", "restore", "copy", "--data", folder / "data")
    server = serve(config="", env={"HOOK": hook.env["HOOK"] + "-right"}, folder=folder)
    eventually(lambda: "not configured" in server.log.read_text())
    (folder / "dandori.toml").write_text(to_hook())
    server.process.send_signal(signal.SIGHUP)
    hook.wait(arn)
    hook.wait(server.begin(machine))
    assert hook.requests[-1].path == PATH + "-right"


def test_a_receiver_that_refuses_the_event_gets_the_sentence(serve, hook):
    answers = iter([413, 200])
    hook.status = lambda: next(answers)
    server = serve(config=to_hook(), env=hook.env)
    server.begin(server.create(FAILS))
    [message] = eventually(lambda: hook.events)
    assert list(message) == ["text"] and "failed with Boom" in message["text"]


def test_a_finding_is_announced_once_while_it_lasts(lab, serve, hook, dandori):  # noqa: F811
    config = LAB_CONFIG + to_hook('on = ["findings"]')
    config += '[[notifications]]\nmachine = "told"\non = ["findings"]\ndatasets = ["other*"]'
    server = serve(config=config, env=hook.env)
    [finding] = server.http("/api/v1/catalog/check")[1]["findings"]
    hook.wait(finding["id"])
    assert hook.events[0]["detail"] == finding
    assert hook.events[0]["text"].startswith("New problem in assays: assays/run4/")
    assert server.stop() == 0
    dandori("catalog", "configure", "assays", "--min-objects", "99")
    server.start()
    eventually(lambda: hook.events[-1]["detail"]["rule"] == "expectation")
    # The first may have been on its way when the server stopped, and then has the same id.
    assert len({event["id"] for event in hook.events}) == 2
    assert "cannot deliver" not in server.log.read_text()


def test_a_mistake_in_an_entry_is_named_and_its_url_is_not(dandori, tmp_path):
    for entry, cause in [
        ('url = "hooks.test/kq3jd8s7"', "https://"),
        ('url = { env = "UNSET" }', "UNSET"),
        ('machine = "a"\non = ["FAILURE"]', "FAILED, TIMED_OUT"),
    ]:
        (tmp_path / "dandori.toml").write_text(f"[[notifications]]\n{entry}")
        refusal = dandori("serve", "--listen", "127.0.0.1:0", status=2).stderr
        assert cause in refusal and "kq3jd8s7" not in refusal


def fail_amid_crashes(nodes, hook):
    """Every failure reaches both a webhook that is down half the time and a machine."""
    hook.status = lambda: 200 if time.monotonic() % 2 < 1 else random.choice([503, None])
    pause = {"Type": "Wait", "SecondsPath": "$", "Next": "F"}
    machine = nodes[0].create({"StartAt": "W", "States": FAILS["States"] | {"W": pause}}, "orders")
    told = nodes[0].create(PASSES, "told")
    acknowledged, done = [], threading.Event()

    def keep_starting():
        for number in itertools.count():
            if done.wait(0.03):
                return
            with suppress(BotoCoreError, ClientError):
                acknowledged.append(random.choice(nodes).begin(machine, number % 2))

    starter = threading.Thread(target=keep_starting)
    starter.start()
    try:
        for _ in range(int(os.environ.get("KILL_ROUNDS", "3"))):
            time.sleep(random.uniform(0.2, 2))
            node = random.choice(nodes)
            node.kill()
            node.start()
    finally:
        done.set()
        starter.join()

    def listed(arn, **options):
        pages = (
            nodes[0].sfn.get_paginator("list_executions").paginate(stateMachineArn=arn, **options)
        )
        return [it["executionArn"] for page in pages for it in page["executions"]]

    eventually(lambda: not listed(machine, statusFilter="RUNNING"), 60)
    failed = set(listed(machine, statusFilter="FAILED"))
    assert acknowledged and failed >= set(acknowledged)
    hook.status = 200
    hook.wait(*failed, seconds=90)
    eventually(lambda: len(listed(told)) >= len(failed), 60)
    heard = [json.loads(nodes[0].wait(arn)["input"])["resources"][0] for arn in listed(told)]
    assert sorted(heard) == sorted(failed)
    print(f"{len(failed)} failures in {len(hook.events)} messages")


BOTH = to_hook('fold_interval = "1s"') + '[[notifications]]\nmachine = "told"'


def test_every_failure_is_announced_despite_kill_9(serve, hook):
    fail_amid_crashes([serve(config=BOTH, env=hook.env)], hook)


def test_every_failure_is_announced_despite_kill_9_on_three_nodes(serve, hook, tmp_path):
    with Postgres() as postgres:
        arguments = ["--no-auth", "--database", postgres.create()]
        options = {"config": BOTH, "env": postgres.env | hook.env}
        nodes = [serve(*arguments, folder=tmp_path / f"node{n}", **options) for n in range(3)]
        fail_amid_crashes(nodes, hook)


def test_a_machine_that_redrives_a_failure_is_not_told_when_it_fails_again(serve):
    server = serve(config='[[notifications]]\nmachine = "mend"')
    redrive = task("aws-sdk:sfn:redriveExecution", {"ExecutionArn.$": "$.detail.executionArn"})
    server.create(redrive, "mend")
    execution = server.begin(server.create(FAILS))

    def settles_at(redrives):
        def ending():
            described = server.sfn.describe_execution(executionArn=execution)
            return described["status"], described["redriveCount"]

        eventually(lambda: ending() == ("FAILED", redrives))
        time.sleep(1)
        assert ending() == ("FAILED", redrives)

    settles_at(1)
    # It is told again of a failure that follows someone else's redrive.
    server.sfn.redrive_execution(executionArn=execution)
    settles_at(3)
    assert len(executions(server, "mend")) == 2
