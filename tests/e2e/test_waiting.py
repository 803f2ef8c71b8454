"""A start that waits for its result, in REST and on the command line."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import eventually
from workflows import one_state

FAIL = {"StartAt": "No", "States": {"No": {"Type": "Fail", "Error": "Oops", "Cause": "why"}}}


def start(server, machine, **body):
    return server.http(f"/api/v1/machines/{machine}/executions", body)


def held(server):
    """A machine that runs until the function that comes with it is called."""
    activity = server.sfn.create_activity(name="hold")["activityArn"]
    server.create(one_state({"Type": "Task", "Resource": activity}), "held")

    def release():
        token = server.sfn.get_activity_task(activityArn=activity)["taskToken"]
        server.sfn.send_task_success(taskToken=token, output='"released"')

    return release


@pytest.mark.parametrize("kind", ["STANDARD", "EXPRESS"])
def test_the_answer_is_the_ended_execution(server, kind):
    server.create(one_state({"Type": "Wait", "Seconds": 1}), "slow", type=kind)
    status, ended = start(server, "slow", input={"a": 1}, wait=60)
    assert (status, ended["status"], ended["output"]) == (200, "SUCCEEDED", {"a": 1})

    server.create(FAIL, "failing", type=kind)
    status, ended = start(server, "failing", wait=60)
    assert (status, ended["status"]) == (200, "FAILED")
    assert (ended["error"], ended["cause"]) == ("Oops", "why")


def test_a_wait_that_runs_out_can_be_taken_up_again(server):
    release = held(server)
    status, running = start(server, "held", name="one", wait=0.05)
    assert (status, running["status"]) == (202, "RUNNING")
    assert start(server, "held", name="one", wait=0)[1]["arn"] == running["arn"]
    path = f"/api/v1/executions/{running['arn']}"
    assert server.http(f"{path}?wait=0.05")[1]["status"] == "RUNNING"
    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(server.http, f"{path}?wait=60") for _ in range(3)]
        release()
        assert [wait.result()[1]["output"] for wait in waits] == ["released"] * 3


def test_a_wait_out_of_bounds_starts_nothing(server):
    machine = server.create(FAIL, "failing")
    for wait in (-1, 301, 1e300, "60", True):
        status, refusal = start(server, "failing", wait=wait)
        assert status == 400 and refusal["message"].startswith("wait: ")
    assert server.sfn.list_executions(stateMachineArn=machine)["executions"] == []


def test_a_server_that_stops_answers_those_who_wait(server):
    held(server)
    with ThreadPoolExecutor() as pool:
        wait = pool.submit(start, server, "held", wait=60)
        eventually(lambda: server.http("/api/v1/executions")[1]["executions"])
        assert server.stop() == 0
        assert (wait.result()[0], wait.result()[1]["status"]) == (202, "RUNNING")


def test_the_command_prints_the_output_or_says_how_to_go_on(server, dandori):
    release = held(server)
    start = ("executions", "start", "--wait")
    late = dandori(*start, "held", "--name", "one", "--timeout", "100ms", status=2)
    arn = late.stderr.splitlines()[0]
    assert late.stdout == "" and f"dandori executions wait {arn}" in late.stderr
    release()
    assert json.loads(dandori("executions", "wait", "held:one").stdout) == "released"

    server.create(one_state({"Type": "Pass"}), "echo")
    assert json.loads(dandori(*start, "echo", "--input", "[1]").stdout) == [1]
    server.create(FAIL, "failing")
    assert json.loads(dandori("--json", *start, "failing", status=1).stdout)["error"] == "Oops"
