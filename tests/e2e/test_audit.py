"""The audit trail: what it records, who may read it, and that it is committed with the change."""

import contextlib
import json
import random
import threading
import time
from collections import Counter

import pytest
from botocore.exceptions import BotoCoreError
from conftest import ROLE, eventually
from postgres import Postgres
from teams import CONFIG, PREFIX, bearer, calling, client, deeds, secret, trail
from test_api import PASS, WAIT, one_state, refusal


@pytest.fixture
def server(serve):
    return serve(config=CONFIG)


def test_one_team_cannot_stop_anothers_work_and_the_trail_says_who_did(server, dandori, tmp_path):
    def run(key, *args, status=0):
        return dandori(*args, env={"DANDORI_KEY": secret(server, key)}, status=status)

    (tmp_path / "billing.asl.json").write_text(json.dumps(WAIT))
    run("admin", "deploy", "billing.asl.json")
    execution = run("operator", "executions", "start", "billing", "--name", "o1").stdout.strip()
    assert "scope" in run("orders-admin", "executions", "stop", execution, status=2).stderr
    path = "/api/v1/machines/billing"
    assert server.http(path, method="DELETE", headers=bearer(server, "orders-admin"))[0] == 403
    run("admin", "executions", "stop", "billing:o1")
    run("operator", "executions", "redrive", "billing:o1")
    shown = run("read-only", "executions", "show", "billing:o1").stdout
    assert "Started by key:operator" in shown and "Stopped by key:admin" in shown
    assert "Redriven by key:operator" in shown
    run("admin", "machines", "delete", "billing")

    entries = json.loads(dandori("audit", "--machine", "billing", "--json").stdout)["entries"]
    assert [(it["who"], it["action"], it["refused"]) for it in entries[::-1]] == [
        ("key:admin", "DeployStateMachine", False),
        ("key:operator", "StartExecution", False),
        ("key:orders-admin", "StopExecution", True),
        ("key:orders-admin", "DeleteStateMachine", True),
        ("key:admin", "StopExecution", False),
        ("key:operator", "RedriveExecution", False),
        ("key:admin", "StopExecution", False),
        ("key:admin", "DeleteStateMachine", False),
    ]
    assert {it["address"] for it in entries} == {"127.0.0.1"}
    refused = dandori("audit", "--refused", "--action", "stop", "--since", "1h").stdout
    assert len(refused.splitlines()) == 2 and "billing:o1" in refused
    assert "No entries" in dandori("audit", "--until", "1h").stdout
    assert "There are more" in dandori("audit", "--limit", "3").stdout
    assert "admin" in run("operator", "audit", status=2).stderr
    logged = [it for it in server.log.read_text().splitlines() if "DeleteStateMachine" in it]
    assert ["key:orders-admin" in logged[0], "key:admin" in logged[1]] == [True, True]


def test_each_change_makes_one_entry_and_nothing_else_does(server):
    sfn = client(server, "orders-admin")
    activity = sfn.create_activity(name="orders-work")["activityArn"]
    text = json.dumps(one_state(Type="Task", Resource=activity))
    made = sfn.create_state_machine(name="orders-1", definition=text, roleArn=ROLE)
    machine = made["stateMachineArn"]
    version = sfn.publish_state_machine_version(stateMachineArn=machine)["stateMachineVersionArn"]
    routing = [{"stateMachineVersionArn": version, "weight": 100}]
    sfn.create_state_machine_alias(name="live", routingConfiguration=routing)
    sfn.tag_resource(resourceArn=machine, tags=[{"key": "a", "value": "b"}])
    run = sfn.start_execution(stateMachineArn=f"{machine}:live", name="1", input='"private"')
    token = sfn.get_activity_task(activityArn=activity)["taskToken"]
    sfn.send_task_heartbeat(taskToken=token)
    client(server, "worker").send_task_success(taskToken=token, output='"private"')
    refusal(sfn.send_task_success, taskToken=token, output="1")
    refusal(sfn.start_execution, stateMachineArn=machine, name="1")
    refusal(sfn.delete_state_machine_version, stateMachineVersionArn=version)
    sfn.stop_execution(executionArn=run["executionArn"])
    sfn.delete_state_machine_alias(stateMachineAliasArn=f"{machine}:live")
    sfn.delete_state_machine_version(stateMachineVersionArn=version)
    sfn.delete_state_machine(stateMachineArn=machine)
    server.create(PASS, "billing")
    server.http("/api/v1/catalog/accept", {"ids": ["abc"]}, headers=bearer(server, "operator"))

    team = "key:orders-admin"
    own = [
        (team, "CreateActivity", "activity:orders-work"),
        (team, "CreateStateMachine", "stateMachine:orders-1"),
        (team, "PublishStateMachineVersion", "stateMachine:orders-1"),
        (team, "CreateStateMachineAlias", "stateMachine:orders-1:live"),
        (team, "TagResource", "stateMachine:orders-1"),
        (team, "StartExecution", "execution:orders-1:1"),
        ("key:worker", "SendTaskSuccess", "execution:orders-1:1"),
        (team, "DeleteStateMachineAlias", "stateMachine:orders-1:live"),
        (team, "DeleteStateMachineVersion", "stateMachine:orders-1:1"),
        (team, "DeleteStateMachine", "stateMachine:orders-1"),
    ]
    others = [
        ("key:server", "CreateStateMachine", "stateMachine:billing"),
        *[("key:operator", "ChangeCatalog", "catalog accept")] * 2,
    ]
    assert deeds(server) == own + others
    assert deeds(server, headers=bearer(server, "orders-admin")) == own
    asked, failed = (it["detail"] for it in trail(server)[-2:])
    assert "abc" in asked and failed.startswith("failed: ")
    assert "private" not in str(trail(server)) and token not in str(trail(server))

    paged, cursor = [], ""
    while cursor is not None:
        query = f"/api/v1/audit?limit=3{cursor and '&cursor='}{cursor}"
        page = server.http(query, headers=bearer(server, "orders-admin"))[1]
        paged, cursor = paged + page["entries"], page["next"]
    assert paged[::-1] == trail(server)[: len(own)]


def test_a_tested_state_is_recorded_with_who_tested_it_if_its_call_is_real(server):
    victim = server.begin(server.create(WAIT))
    stop = json.dumps(calling("aws-sdk:sfn:stopExecution", ExecutionArn=victim)["States"]["A"])
    sfn = client(server, "admin")
    sfn.test_state(definition=stop, mock={"result": "{}", "fieldValidationMode": "NONE"})
    assert trail(server, "who=key:admin") == []
    assert sfn.test_state(definition=stop, roleArn=ROLE)["status"] == "SUCCEEDED"
    [entry] = trail(server, "who=key:admin")
    assert entry["action"] == "TestState" and entry["detail"].endswith("sfn:stopExecution")


def test_a_refusal_names_its_subject_however_the_request_does(server):
    team, headers = client(server, "orders-admin"), bearer(server, "orders-admin")
    refusal(team.create_state_machine, name="billing", definition=json.dumps(PASS), roleArn=ROLE)
    server.http("/api/v1/executions?machine=billing", headers=headers)
    server.http("/api/v1/machines/billing/executions", {"name": "x"}, headers=headers)
    server.http(f"/workflow?arn={PREFIX}:stateMachine:billing", headers=headers)
    assert [target for *_, target in deeds(server, "refused=true")] == ["stateMachine:billing"] * 4


def test_a_flood_is_counted_and_old_entries_go(serve):
    server = serve(config=f'{CONFIG}[workflows]\nexpress_retention = "1s"')
    server.sfn.start_sync_execution(stateMachineArn=server.create(PASS, type="EXPRESS"))
    for _ in range(200):
        server.http(f"/{'x' * 5000}", headers={"Authorization": "Bearer " + "0" * 40})
    refusal(client(server, "worker").list_state_machines)

    def counted():
        entries = trail(server, "who=unknown&limit=1000")
        count = sum(
            int(it["detail"].split()[0]) if it["action"] == "Flood" else 1 for it in entries
        )
        return count == 200 and entries

    entries = eventually(counted, 60)
    assert len(entries) < 100 and max(len(it["target"]) for it in entries) <= 1000
    assert deeds(server, "who=worker") == [("key:worker", "ListStateMachines", "/")]
    eventually(lambda: not trail(server, "action=StartSync"), 60)
    assert trail(server, "action=Create")


def starts_through_kills(nodes, key):
    """Every execution that exists has exactly one entry, whether or not its start was answered."""
    machine, is_over = nodes[0].create(WAIT, "m"), threading.Event()

    def keep_starting(sfn, number):
        for count in iter(lambda: not is_over.is_set() and random.getrandbits(60), False):
            with contextlib.suppress(BotoCoreError, sfn.exceptions.ClientError):
                sfn.start_execution(stateMachineArn=machine, name=f"{number}-{count}")
            time.sleep(0.01)

    clients = [node.client(key) for node in nodes for _ in range(2)]
    threads = [threading.Thread(target=keep_starting, args=it[::-1]) for it in enumerate(clients)]
    for thread in threads:
        thread.start()
    for _ in range(2):
        time.sleep(random.uniform(0.3, 0.8))
        nodes[-1].kill()
        nodes[-1].start()
    is_over.set()
    for thread in threads:
        thread.join()

    def agree():
        pages = nodes[0].sfn.get_paginator("list_executions").paginate(stateMachineArn=machine)
        started = Counter(it["executionArn"] for page in pages for it in page["executions"])
        recorded, query = Counter(), "/api/v1/audit?action=Start&limit=1000"
        page = {"next": ""}
        while page["next"] is not None:
            page = nodes[0].http(query + (page["next"] and f"&cursor={page['next']}"))[1]
            recorded.update(it["target"] for it in page["entries"] if it["who"] == "key:operator")
        return len(started) > 3 and started == recorded

    eventually(agree)


def test_an_entry_is_committed_with_its_change(server):
    starts_through_kills([server], secret(server, "operator"))


def test_the_same_holds_when_another_node_makes_the_change(serve, tmp_path):
    config = CONFIG.replace('file = "', f'file = "{tmp_path}/')
    with Postgres() as postgres:
        url, options = postgres.create(), {"config": config, "env": postgres.env}
        nodes = [serve("--database", url, folder=tmp_path / name, **options) for name in "ab"]
        eventually(lambda: postgres.sql(url, "SELECT count(DISTINCT node) FROM leases") == "2")
        starts_through_kills(nodes, (tmp_path / "operator.key").read_text().strip())
        execution = nodes[0].begin(f"{PREFIX}:stateMachine:m")
        nodes[1].sfn.stop_execution(executionArn=execution)
        shown = nodes[0].http(f"/api/v1/executions/{execution}/audit")[1]["entries"]
        assert [it["action"] for it in shown] == ["StartExecution", "StopExecution"]
        refusal(nodes[0].client("0" * 40).list_activities)
        assert "audit trail" not in nodes[0].log.read_text()
        assert deeds(nodes[1], "refused=true") == [("unknown", "ListActivities", "/")]
        assert trail(nodes[0], "machine=m&action=create")[0]["target"] == f"{PREFIX}:stateMachine:m"
