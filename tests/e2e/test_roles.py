"""What each role may do, and how far each scope reaches, over every operation and route."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote, urlencode

import pytest
from conftest import ROLE, ROOT, eventually
from teams import CONFIG, PREFIX, bearer, calling, client, deeds
from test_api import PASS, WAIT, one_state, refusal

ADMIN = {"admin"}
OPERATORS = ADMIN | {"operator"}
WORKERS = ADMIN | {"worker"}
READERS = OPERATORS | {"read-only"}
EVERYONE = READERS | WORKERS

# Who may do whatever is not just for readers. A new operation or route that changes anything
# fails the walk until it is here.
ALLOWED = {
    r"(Start|StartSync|Stop|Redrive)Execution|UpdateMapRun": OPERATORS,
    r"SendTask(Success|Failure|Heartbeat)": OPERATORS | WORKERS,
    r"GetActivityTask|POST /api/v1/workers": WORKERS,
    r"DescribeActivity|GET /api/v1/(server|openapi.json)": EVERYONE,
    r"(Create|Update|Delete|Publish)(StateMachine(Version|Alias)?|Activity)": ADMIN,
    r"TestState|TagResource|UntagResource": ADMIN,
    r"POST /api/v1/machines|DELETE /api/v1/machines/{machine}|POST /editor(/try)?": ADMIN,
    r"GET (/api/v1)?/audit": ADMIN,
    r"POST /sign-out": EVERYONE,
    r"POST /api/v1/machines/{machine}/(run|executions)": OPERATORS,
    r"POST /api/v1/executions/{arn}/(stop|redrive)|PATCH /api/v1/map-runs/{arn}": OPERATORS,
    r"POST /(workflow/start|execution/(stop|redrive|answer)|map-run)": OPERATORS,
    r"POST (/api/v1)?/executions/(stop|redrive)|POST /api/v1/map-runs/redrive": OPERATORS,
    r"POST /(execution/revise|map-run/redrive)": OPERATORS,
    r"POST /api/v1/catalog/(refresh|accept|pin|stop-sync)": OPERATORS,
    r"POST /(refresh|checks/accept|pins|syncs/stop)": OPERATORS,
    r"POST /(dataset|sources|pins/remove)|(GET|POST) /sync": ADMIN,
    r"POST /api/v1/catalog/(scan|mark|forget|configure|sync|unpin)": ADMIN,
    r"POST /editor/(preview|compare)": READERS,
}


@pytest.fixture
def server(serve):
    return serve(config=CONFIG)


def routes(server):
    """Each method and path of REST, the console and the metrics."""
    described = server.http("/api/v1/openapi.json")[1]["paths"]
    found = [(it.upper(), f"/api/v1{path}") for path in described for it in described[path]]
    links = (ROOT / "crates/console/src/link.rs").read_text()
    for path in re.findall(r'pub const \w+: &str = "(/.*)";', links):
        for method, body in [("GET", None), ("POST", b"")]:
            if server.http(path, body, method, {"Origin": server.url})[0] != 405:
                found.append((method, path))
    found.remove(("POST", "/"))  # That is where the operations are.
    return [*found, ("GET", "/metrics"), ("GET", "/api/v1/openapi.json")]


def call(server, key, operation, request):
    headers = bearer(server, key) | {"X-Amz-Target": f"AWSStepFunctions.{operation}"}
    return server.http("/", request, headers=headers)[1]


def allowed(name, everything):
    for pattern, roles in ALLOWED.items():
        if re.fullmatch(pattern, name):
            return roles
    is_question = "/catalog/" in name and ("GET", name.split()[1]) in everything
    assert is_question or re.match("GET |Describe|List|Get|Validate", name), f"who may {name}?"
    return READERS


def test_every_operation_and_route_with_every_role(server):
    for operation in server.sfn.meta.service_model.operation_names:
        answers = {role: call(server, role, operation, {}) for role in EVERYONE}
        passed = {it for it in answers if answers[it].get("__type") != "AccessDeniedException"}
        assert passed == allowed(operation, []), operation

    everything = routes(server)
    assert len(everything) > 90
    for method, path in everything:
        # No request is valid, so none changes anything.
        address, body = re.sub("{.*?}", "x", path) + "?limit=x", None if method == "GET" else b"?"
        passed = set()
        for role in EVERYONE:
            headers = bearer(server, role) | {"Origin": server.url}
            with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
                connection.request(method, address, body, headers)
                if connection.getresponse().status != 403:
                    passed.add(role)
        assert passed == allowed(f"{method} {path}", everything), (method, path)


def billing(server):
    """Another team's machine, with one of everything, and the ARN of each by its field's name."""
    activity = server.sfn.create_activity(name="billing-work")["activityArn"]
    child = one_state(Type="Task", Resource=activity)
    processor = child | {"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"}}
    outer = {"StartAt": "M", "States": {"M": {"Type": "Map", "ItemProcessor": processor}}}
    outer["States"]["M"]["End"] = True
    machine = server.create(outer, "billing", publish=True)
    routing = [{"stateMachineVersionArn": f"{machine}:1", "weight": 100}]
    server.sfn.create_state_machine_alias(name="live", routingConfiguration=routing)
    execution = server.begin(machine, ["confidential"])
    token = server.sfn.get_activity_task(activityArn=activity)["taskToken"]
    [run] = server.sfn.list_map_runs(executionArn=execution)["mapRuns"]
    fail = {"StartAt": "A", "States": {"A": {"Type": "Fail", "Error": "confidential"}}}
    server.wait(server.begin(server.create(fail, "billing-failing")))
    return {
        "stateMachineArn": machine,
        "resourceArn": machine,
        "stateMachineVersionArn": f"{machine}:1",
        "stateMachineAliasArn": f"{machine}:live",
        "routingConfiguration": routing,
        "executionArn": execution,
        "mapRunArn": run["mapRunArn"],
        "activityArn": activity,
        "taskToken": token,
    }


def test_nothing_of_another_team_is_seen_or_changed_through_any_operation_or_route(server):
    theirs = billing(server)
    before = deeds(server)
    given = theirs | {"name": "billing-new", "definition": json.dumps(PASS), "roleArn": ROLE}
    given |= {"output": "1", "tags": [], "tagKeys": []}
    harmless = {"ListStateMachines", "ListActivities", "ValidateStateMachineDefinition"}
    model = server.sfn.meta.service_model
    # The next two tests are about these.
    for operation in set(model.operation_names) - {"TestState", "GetActivityTask"}:
        members = model.operation_model(operation).input_shape.members
        request = {name: given[name] for name in members if name in given}
        if operation == "ListExecutions":
            del request["mapRunArn"]
        answer = call(server, "orders-admin", operation, request)
        if operation in harmless:
            assert "billing" not in json.dumps(answer), operation
        elif operation != "DescribeActivity":
            assert answer.get("__type") == "AccessDeniedException", (operation, answer)

    headers = bearer(server, "orders-admin") | {"Origin": server.url}
    arns = [theirs[it] for it in ("stateMachineArn", "executionArn", "mapRunArn")]
    for method, path in routes(server):
        if "/catalog/" in path:
            continue
        queries = [{}, {"machine": "billing"}, {"parent": arns[1]}, {"map_run": arns[2]}]
        form = {"token": theirs["taskToken"], "concurrency": 1, "definition": json.dumps(PASS)}
        for arn, query in [(arns[0], it) for it in queries] + [(it, {"arn": it}) for it in arns]:
            address = path.replace("{machine}", "billing").replace("{arn}", quote(arn, safe=""))
            if method == "GET":
                body, address = None, f"{address}?{urlencode(query)}"
            elif path.startswith("/api"):
                body = {name: value for name, value in query.items() if name != "arn"}
            else:
                body = urlencode(query | form).encode()
            status, answer = server.http(address, body, method, headers)
            was_told = "{" in path or query
            assert "confidential" not in str(answer), (method, address)
            assert status >= 400 or was_told or "billing" not in str(answer), (method, address)
            assert status >= 400 or "{" not in path, (method, address)

    changes = [
        it for it in server.http("/api/v1/audit?limit=1000")[1]["entries"] if not it["refused"]
    ]
    assert len([it for it in changes if "billing" in it["target"]]) == len(before)
    server.sfn.send_task_success(taskToken=theirs["taskToken"], output="1")
    assert server.wait(theirs["executionArn"])["output"] == "[1]"


def test_a_workflow_has_the_scope_of_whoever_deployed_it(server):
    victim = server.begin(server.create(WAIT, "billing"))
    own = server.create(PASS, "orders-child")
    team = client(server, "orders-admin")

    def run(name, definition):
        text = json.dumps(definition)
        made = team.create_state_machine(name=name, definition=text, roleArn=ROLE)
        return server.wait(server.begin(made["stateMachineArn"]))

    stop = calling("aws-sdk:sfn:stopExecution", ExecutionArn=victim)
    assert run("orders-stop", stop)["error"] == "Sfn.AccessDeniedException"
    tested = team.test_state(definition=json.dumps(stop["States"]["A"]), roleArn=ROLE)
    assert tested["error"] == "Sfn.AccessDeniedException"
    start = calling("states:startExecution", StateMachineArn=f"{PREFIX}:stateMachine:billing")
    assert run("orders-start", start)["error"] == "StepFunctions.AccessDeniedException"
    assert "billing" not in run("orders-list", calling("aws-sdk:sfn:listStateMachines"))["output"]
    nested = calling("states:startExecution.sync", StateMachineArn=own)
    assert run("orders-own", nested)["status"] == "SUCCEEDED"

    # What an administrator of everything deploys may go further, though its children stay hidden.
    operator = client(server, "orders-operator")
    parent = operator.start_execution(stateMachineArn=server.create(start, "orders-shared"))
    assert server.wait(parent["executionArn"])["status"] == "SUCCEEDED"
    children = f"/api/v1/executions?parent={parent['executionArn']}"
    assert len(server.http(children)[1]["executions"]) == 1
    assert server.http(children, headers=bearer(server, "orders-operator"))[1]["executions"] == []
    server.execute(stop)
    assert deeds(server, "action=Stop")[-1][0].startswith("workflow:machine-")


def test_a_worker_takes_and_answers_only_its_own_tasks(server):
    pack, weigh = (server.sfn.create_activity(name=it)["activityArn"] for it in ("pack", "weigh"))
    orders_worker, packer = client(server, "orders-worker"), client(server, "packer")
    task = one_state(Type="Task", Resource=pack)
    server.begin(server.create(task, "billing"), "theirs")
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(orders_worker.get_activity_task, activityArn=pack)
        server.begin(server.create(task, "orders-eu"), "ours")
        ours = poll.result()
    theirs = packer.get_activity_task(activityArn=pack)
    assert (ours["input"], theirs["input"]) == ('"ours"', '"theirs"')

    def is_denied(call, **parameters):
        return refusal(call, **parameters)["Code"] == "AccessDeniedException"

    assert is_denied(orders_worker.send_task_heartbeat, taskToken=theirs["taskToken"])
    assert is_denied(packer.get_activity_task, activityArn=weigh)
    assert is_denied(client(server, "resizer").get_activity_task, activityArn=weigh)
    server.begin(server.create(one_state(Type="Task", Resource=weigh)))
    weighing = server.sfn.get_activity_task(activityArn=weigh)["taskToken"]
    assert is_denied(packer.send_task_failure, taskToken=weighing)
    orders_worker.send_task_success(taskToken=ours["taskToken"], output="1")
    packer.send_task_success(taskToken=theirs["taskToken"], output="1")

    # An approval is for an operator to give.
    child = server.create(WAIT, "approvals")
    asking = calling("states:startExecution.waitForTaskToken", StateMachineArn=child)
    asking["States"]["A"]["Parameters"]["Input"] = {"token.$": "$$.Task.Token"}
    waiting = server.begin(server.create(asking))
    [asked] = eventually(lambda: server.sfn.list_executions(stateMachineArn=child)["executions"])
    token = json.loads(server.sfn.describe_execution(executionArn=asked["executionArn"])["input"])
    answer = {"taskToken": token["token"], "output": "1"}
    assert is_denied(client(server, "worker").send_task_success, **answer)
    client(server, "operator").send_task_success(**answer)
    assert server.wait(waiting)["status"] == "SUCCEEDED"


def test_a_search_and_an_action_by_a_filter_keep_within_the_scope_and_are_recorded(server):
    theirs, ours = (server.begin(server.create(WAIT, it), "needle") for it in ["bill", "orders-eu"])
    headers = bearer(server, "orders-operator")

    def ask(path, body=None):
        status, answer = server.http(f"/api/v1/{path}", body, headers=headers)
        assert status == 200, answer
        return answer

    def treat(remedy, **chosen):
        request = {"filter": chosen}
        as_of = ask(f"executions/{remedy}", request)["as_of"]
        return ask(f"executions/{remedy}", request | {"as_of": as_of})["count"]

    assert [it["arn"] for it in ask("executions?search=needle")["executions"]] == [ours]
    assert treat("stop") == 1
    server.sfn.stop_execution(executionArn=theirs)
    assert [it["machine"] for it in ask("failures?status=aborted")["groups"]] == ["orders-eu"]
    assert treat("redrive", status="aborted") == 1
    assert server.sfn.describe_execution(executionArn=theirs)["status"] == "ABORTED"
    recorded = [(action, f"{PREFIX}:{target}") for _, action, target in deeds(server, "who=orders")]
    assert recorded == [("StopExecution", ours), ("RedriveExecution", ours)]


def test_metrics_show_a_team_only_its_own_machines(server):
    for name in ["billing", "orders-eu"]:
        server.wait(server.begin(server.create(PASS, name)))
    assert 'machine="billing"' in server.http("/metrics")[1]
    metrics = server.http("/metrics", headers=bearer(server, "orders-operator"))[1]
    assert 'machine="orders-eu"' in metrics and "billing" not in metrics


def test_a_scoped_listing_pages_through_all_its_own_and_nothing_else(server):
    for name in ["a", "orders-1", "orders-2", "p", "orders-3"]:
        machine = server.create(PASS, name)
        for _ in range(3):
            server.wait(server.begin(machine))
    team, headers = client(server, "orders-operator"), bearer(server, "orders-operator")
    pages = team.get_paginator("list_state_machines").paginate(PaginationConfig={"PageSize": 2})
    names = [[machine["name"] for machine in page["stateMachines"]] for page in pages]
    assert names == [["orders-1", "orders-2"], ["orders-3"]]
    first = server.http("/api/v1/executions?limit=5", headers=headers)[1]
    rest = server.http(f"/api/v1/executions?cursor={first['next']}", headers=headers)[1]
    machines = [it["machine_arn"].split(":")[-1] for it in first["executions"] + rest["executions"]]
    assert machines == ["orders-3"] * 3 + ["orders-2"] * 3 + ["orders-1"] * 3
