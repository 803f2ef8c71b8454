"""A bad day from its first failure to its last redrive, through each interface."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from browsing import audit, expect_status, log_in
from conftest import BINARY, eventually
from playwright.sync_api import expect
from postgres import Postgres
from teams import CONFIG, bearer, deeds

MARKUP = "<img src=x onerror=alert(1)>"


def orders(path):
    """It fails in Charge, inside a branch, for an order that lacks `path`."""
    charge = {"Type": "Pass", "InputPath": path, "End": True}
    branch = {"StartAt": "Charge", "States": {"Charge": charge}}
    return {
        "StartAt": "Both",
        "States": {"Both": {"Type": "Parallel", "Branches": [branch], "End": True}},
    }


def tolerant(path):
    processor = orders(path) | {
        "ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"}
    }
    each = {"Type": "Map", "ItemProcessor": processor, "ToleratedFailureCount": 5, "End": True}
    return {"StartAt": "Each", "States": {"Each": each}}


WAITING = {"StartAt": "Hold", "States": {"Hold": {"Type": "Wait", "Seconds": 999, "End": True}}}


def update(server, machine, definition):
    server.sfn.update_state_machine(stateMachineArn=machine, definition=json.dumps(definition))


def fail_orders(server, count):
    """A machine and its failed executions. Every other one has an input too large for its row."""
    machine = server.create(orders("$.card"), "orders")
    inputs = (
        {"order": 4700 + n, "who": "José", "note": "x" * 3000 * (n % 2)} for n in range(count)
    )
    executions = [server.begin(machine, it, name=f"o{n}") for n, it in enumerate(inputs)]
    assert all(server.wait(arn)["status"] == "FAILED" for arn in executions)
    return machine, executions


def fail_items(server):
    machine = server.create(tolerant("$.card"), "batch")
    execution = server.begin(machine, [{"card": 1, "order": 1}, {"order": 2}], name="night")
    assert server.wait(execution)["status"] == "SUCCEEDED"
    return machine, server.sfn.list_map_runs(executionArn=execution)["mapRuns"][0]["mapRunArn"]


def recover_through_rest(nodes, machine, executions):
    """Each request goes to another node than the one before, if there is another."""
    first, last = nodes[0], nodes[-1]

    def groups():
        found = first.http("/api/v1/failures?machine=orders&ended_since=1h")[1]["groups"]
        return [(it["state"], it["error"], it["count"]) for it in found]

    eventually(lambda: groups() == [("Charge", "States.Runtime", len(executions))])
    for text, names in (('"order":4702', ["o2"]), ("4703", ["o3"]), ("stateMachine:orders", [])):
        found = last.http(f"/api/v1/executions?{urlencode({'search': text})}")[1]
        assert [it["name"] for it in found["executions"]] == names

    update(first, machine, orders("$.order"))
    request = {"filter": {"state": "Charge", "search": "josé"}, "current_definition": True}
    _, counted = last.http("/api/v1/executions/redrive", request)
    assert (counted["done"], counted["count"], counted["skipped"]) == (False, len(executions), [])
    request["as_of"] = counted["as_of"]
    assert first.http("/api/v1/executions/redrive", request)[1]["count"] == len(executions)
    assert last.http("/api/v1/executions/redrive", request)[1]["count"] == 0
    for n, arn in enumerate(executions):
        ended = last.wait(arn)
        assert (ended["output"], ended["redriveCount"]) == (f"[{4700 + n}]", 1)
    assert groups() == []

    [redriven] = [it for it in first.history(executions[0]) if it["type"] == "ExecutionRedriven"]
    assert redriven["executionRedrivenEventDetails"] == {"redriveCount": 1}
    revision = first.sfn.describe_state_machine(stateMachineArn=machine)["revisionId"]
    assert revision in json.dumps(first.http(f"/api/v1/executions/{executions[0]}/history")[1])
    runs = first.sfn.describe_state_machine_for_execution(executionArn=executions[0])
    assert json.loads(runs["definition"]) == orders("$.order")


def rerun_through_rest(nodes, machine, run):
    update(nodes[0], machine, tolerant("$.order"))
    for node in nodes:
        status, _ = node.http("/api/v1/map-runs/redrive", {"arn": run, "current_definition": True})
        assert status == 200 or node is not nodes[0]

    def counts():
        described = nodes[-1].sfn.describe_map_run(mapRunArn=run)
        return described["status"], described["itemCounts"]["succeeded"], described["redriveCount"]

    eventually(lambda: counts() == ("SUCCEEDED", 2, 1))


def test_on_three_nodes(serve, tmp_path):
    with Postgres() as postgres:
        url = postgres.create()
        nodes = [
            serve("--no-auth", "--database", url, folder=tmp_path / f"n{n}", env=postgres.env)
            for n in range(3)
        ]
        eventually(lambda: postgres.sql(url, "SELECT count(DISTINCT node) FROM leases") == "3")
        recover_through_rest(nodes, *fail_orders(nodes[1], 20))
        rerun_through_rest(nodes, *fail_items(nodes[1]))


def test_on_what_the_last_release_stored(released, serve):
    server = serve(binary=released)
    failed, tolerated = fail_orders(server, 4), fail_items(server)
    server.kill()
    server.binary = BINARY
    server.start()
    recover_through_rest([server], *failed)
    rerun_through_rest([server], *tolerated)


def test_on_the_command_line(server, dandori):
    machine, executions = fail_orders(server, 4)
    failures = dandori(
        "executions", "failures", "--machine", "orders", "--ended-since", "1h"
    ).stdout
    assert failures.splitlines()[1].split()[:4] == ["4", "orders", "Charge", "States.Runtime"]
    assert "orders:o1" in dandori("executions", "list", "orders", "--search", "4701").stdout
    assert "not a time" in dandori("executions", "list", "--since", "previous", status=2).stderr
    assert "--all" in dandori("executions", "redrive", "--yes", status=2).stderr
    dandori("executions", "redrive", "orders:o0", "--state", "Charge", status=2)

    def redrive(*options, status=0):
        options = ("--machine", "orders", "--current-definition", *options)
        return dandori("executions", "redrive", *options, status=status, input="").stdout

    update(server, machine, WAITING)
    assert "4 left alone" in redrive("--yes", status=1)
    refusal = dandori("executions", "redrive", "orders:o0", "--current-definition", status=2)
    assert "'Both' is gone" in refusal.stderr
    update(server, machine, orders("$.order"))
    assert "4 executions can be redriven" in redrive(status=1)
    assert "1 execution redriven" in redrive("--yes", "--limit", 1)
    followed = dandori("executions", "redrive", "orders:o0", "--current-definition", "--follow")
    assert followed.stdout == "[4700]\n" and "under a new definition" in followed.stderr
    assert "2 executions redriven" in redrive("--yes")
    assert all(server.wait(arn)["status"] == "SUCCEEDED" for arn in executions)

    waiting = server.create(WAITING)
    meant, other = server.begin(waiting, "meant"), server.begin(waiting, "other")
    dandori("executions", "stop", "--search", "meant", "--cause", "sent twice", "--yes")
    assert server.wait(meant)["cause"] == "sent twice"
    assert server.sfn.describe_execution(executionArn=other)["status"] == "RUNNING"

    batch, run = fail_items(server)
    again = dandori("executions", "redrive-items", "batch:night", "--wait", status=1)
    assert "1 item succeeded, 1 item did not" in again.stdout
    update(server, batch, tolerant("$.order"))
    dandori("executions", "redrive-items", run, "--wait", "--current-definition")
    assert "every item" in dandori("executions", "redrive-items", "batch:night", status=2).stderr


def test_a_repeat_after_kill_9_does_the_rest_and_nothing_twice(server):
    machine = server.create(orders("$.card"))
    with ThreadPoolExecutor(8) as pool:
        executions = list(pool.map(lambda _: server.begin(machine), range(400)))
    update(server, machine, orders("$.still_wrong"))
    path, request = "/api/v1/executions/redrive", {"filter": {}, "current_definition": True}

    def redrives(status=""):
        listed = server.http(f"/api/v1/executions?limit=1000{status}")[1]["executions"]
        return [it["redrive_count"] for it in listed]

    eventually(lambda: not redrives("&status=running"))
    request["as_of"] = server.http(path, request)[1]["as_of"]
    with ThreadPoolExecutor() as pool:
        pool.submit(server.http, path, request)
        eventually(lambda: any(redrives()))
        server.kill()
    server.start()
    assert server.http(path, request)[1]["skipped"] == []
    eventually(lambda: redrives("&status=failed") == [1] * len(executions))


def test_a_repeat_with_a_limit_does_not_take_the_next_so_many(server):
    fail_orders(server, 5)
    waiting = server.create(WAITING)
    for _ in range(5):
        server.begin(waiting)
    requests = {verb: {"filter": {"limit": 2}} for verb in ("stop", "redrive")}
    requests["stop"]["filter"]["machine"] = waiting

    def send(verb):
        return server.http(f"/api/v1/executions/{verb}", requests[verb])[1]

    for verb, request in requests.items():
        request["as_of"] = send(verb)["as_of"]
        assert send(verb)["count"] == 2
    server.kill()
    server.start()
    assert [send(verb)["count"] for verb in requests] == [0, 0]
    listed = server.http("/api/v1/executions")[1]["executions"]
    assert sorted(it["name"] for it in listed if it["redrive_count"]) == ["o3", "o4"]
    assert [it["status"] for it in listed].count("ABORTED") == 2


def test_an_execution_of_an_alias_gets_the_aliass_definition(server):
    machine = server.create(orders("$.card"), "orders", publish=True)

    def route(version):
        return [{"stateMachineVersionArn": f"{machine}:{version}", "weight": 100}]

    server.sfn.create_state_machine_alias(name="live", routingConfiguration=route(1))
    execution = server.begin(f"{machine}:live", {"order": 7, "draft": 8})
    server.wait(execution)
    update(server, machine, orders("$.order"))
    server.sfn.publish_state_machine_version(stateMachineArn=machine)
    server.sfn.update_state_machine_alias(
        stateMachineAliasArn=f"{machine}:live", routingConfiguration=route(2)
    )
    update(server, machine, orders("$.draft"))
    server.http(f"/api/v1/executions/{execution}/redrive", {"current_definition": True})
    ended = server.wait(execution)
    assert (ended["output"], ended["stateMachineVersionArn"]) == ("[7]", f"{machine}:2")


@pytest.mark.parametrize("path", ["/api/v1/executions/redrive", "/api/v1/executions/stop"])
def test_a_filter_that_is_missing_or_mistyped_is_refused(server, path):
    for body in ({}, {"filter": {"machin": "orders"}}, {"filter": {"status": "succeeded"}}):
        assert server.http(path, body | {"as_of": "2020-01-01T00:00:00Z"})[0] == 400
    status, refused = server.http(path, {"filter": {}, "as_of": "2100-01-01T00:00:00Z"})
    assert status == 400 and "future" in refused["message"]
    assert server.http(path, {"filter": {"machine": "no-such"}})[0] == 404


def test_a_scoped_key_finds_and_changes_only_its_own_and_is_recorded(serve):
    server = serve(config=CONFIG)
    for name in ("orders-eu", "billing"):
        server.wait(server.begin(server.create(orders("$.card"), name), "needle", name="failed"))
        server.begin(server.create(WAITING, f"{name}-wait"), "needle", name="running")

    def ask(path, body=None):
        status, answer = server.http(
            f"/api/v1/{path}", body, None, bearer(server, "orders-operator")
        )
        assert status == 200 and "billing" not in json.dumps(answer), answer
        return answer

    assert len(ask("executions?search=needle")["executions"]) == 2
    assert ask("failures")["total"] == ask("failures?search=needle")["total"] == 1
    for verb in ("stop", "redrive"):
        as_of = ask(f"executions/{verb}", {"filter": {}})["as_of"]
        assert ask(f"executions/{verb}", {"filter": {}, "as_of": as_of})["count"] == 1
    assert deeds(server, "who=orders-operator") == [
        ("key:orders-operator", "StopExecution", "execution:orders-eu-wait:running"),
        ("key:orders-operator", "RedriveExecution", "execution:orders-eu:failed"),
    ]


def test_in_the_console(server, page):
    machine, executions = fail_orders(server, 3)
    server.execute({"StartAt": "No", "States": {"No": {"Type": "Fail", "Error": MARKUP}}})
    update(server, machine, orders("$.order"))
    log_in(page, server)
    page.goto(f"{server.url}/executions?since=previous")
    expect(page.locator("#problem")).to_contain_text("is not a time")
    page.get_by_label("Started since").fill("1h")
    page.get_by_label("Search").fill("4702")
    page.get_by_label("Search").press("Enter")
    expect(page.locator("#listing tbody tr")).to_have_count(1)
    page.get_by_role("link", name="o2").click()
    page.get_by_role("button", name="Go on under current definition").click()
    expect_status(page, "Succeeded")
    page.get_by_role("link", name="Events").click()
    expect(page.get_by_text("Under a new definition")).to_be_visible()

    page.goto(f"{server.url}/failures")
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    audit(page)
    page.get_by_role("row").filter(has_text="Charge").get_by_role("link", name="Redrive").click()
    page.get_by_label("Under the current definition").check()
    expect(page.locator("#confirm [name=current_definition]")).to_have_count(1)
    audit(page)
    page.get_by_role("button", name="Redrive 2 executions").click()
    expect(page.get_by_text("2 executions redriven.")).to_be_visible()
    assert all(server.wait(arn)["status"] == "SUCCEEDED" for arn in executions)

    held = server.begin(server.create(WAITING))
    page.goto(f"{server.url}/executions/stop?as_of=4000000000000")
    expect(page.get_by_text("1 execution can be stopped")).to_be_visible()
    page.get_by_label("Cause to record").fill("a mistake")
    page.get_by_role("button", name="Stop 1 execution").click()
    assert server.wait(held)["cause"] == "a mistake"

    _, run = fail_items(server)
    page.goto(f"{server.url}/map-run?{urlencode({'arn': run})}")
    page.get_by_role("button", name="Run them again").click()
    eventually(lambda: server.sfn.describe_map_run(mapRunArn=run)["redriveCount"] == 1)
