"""`validate`, `test` and `cost`, as an author uses them."""

import json
import re
from xml.etree import ElementTree

import pytest
from conftest import ROOT

LAMBDA = "arn:aws:lambda:us-east-1:123456789012:function:work"


def task(resource=LAMBDA, **fields):
    ending = {} if "Next" in fields else {"End": True}
    return {"Type": "Task", "Resource": resource, **ending, **fields}


def flow(**states):
    return {"StartAt": next(iter(states)), "States": states}


def distributed(child_type, **states):
    config = {"Mode": "DISTRIBUTED", "ExecutionType": child_type}
    return {"ProcessorConfig": config, **flow(**states)}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return write


@pytest.fixture
def order(write):
    """The manual's own example; gives the case file."""
    manual = (ROOT / "docs/testing.md").read_text()
    return [write(*found) for found in re.findall(r"```yaml\n# (\S+)\n(.*?)```", manual, re.S)][1]


def test_validate_places_every_problem(dandori, write):
    text = "StartAt: A\nStates:\n  A:\n    Type: Wait\n    Seconds: ${Delay}\n    Next: Shipp\n"
    file = write("a.yaml", text + "  Ship: {Type: Succeed}\n")
    shown = dandori("validate", file, status=1).stdout
    assert "a.yaml:5:14" in shown and "--set Delay=VALUE" in shown
    assert "a.yaml:6:11" in shown and "did you mean 'Ship'?" in shown
    file.write_text(file.read_text().replace("Shipp", "Ship"))
    assert json.loads(dandori("validate", file, "--set", "Delay=3", "--json").stdout)["valid"]
    assert "cannot read" in dandori("validate", file.with_name("none.json"), status=2).stderr


def test_warnings_fail_only_when_strict(dandori, write):
    file = write("a.json", flow(A=task()))
    assert "LAMBDA_WITHOUT_RETRY" in dandori("validate", file).stdout
    dandori("validate", file, "--strict", status=1)


def test_the_manuals_cases_pass(dandori, order):
    shown = dandori("test", order.parent, "--require-coverage").stdout
    assert "reached 3/3 states, 1/1 catchers" in shown and "2 passed, 0 failed" in shown
    shown = dandori("test", order, "--case", "declined", "--require-coverage", status=1).stdout
    assert 'not reached: state "Cool off"' in shown


def test_a_wrong_expectation_shows_a_diff(dandori, order, tmp_path):
    order.write_text(order.read_text().replace("output: {receipt: r-1}", "output: {receipt: <2>}"))
    shown = dandori("test", order, "--junit", tmp_path / "report.xml", status=1).stdout
    assert '-  "receipt": "<2>"' in shown and '+  "receipt": "r-1"' in shown
    report = ElementTree.parse(tmp_path / "report.xml")
    assert [report.getroot().get(key) for key in ("tests", "failures")] == ["2", "1"]
    assert "<2>" in report.find(".//failure").text


def test_mistakes_in_a_case_are_named(dandori, order):
    order.write_text("cases:\n- name: a\n  mocks: {Chrage: {return: 1}}\n- name: b\n  mocks:\n")
    shown = dandori("test", order, status=1).stdout
    assert 'did you mean "Charge"?' in shown and 'no mock answers this call of "Charge"' in shown
    order.write_text("cases:\n- name: a\n  mocks:\n    Charge: {retrun: 1}\n")
    assert re.search(r"retrun.*line 4", dandori("test", order, status=2).stderr)


def test_tokens_time_out_and_map_runs_are_mocked(dandori, write):
    ask = task(
        "arn:aws:states:::sqs:sendMessage.waitForTaskToken",
        Parameters={"QueueUrl": "${Queue}", "MessageBody.$": "$$.Task.Token"},
        TimeoutSeconds=30 * 86400,
        Catch=[{"ErrorEquals": [name], "Next": "Each"} for name in ("No", "States.Timeout")],
    )
    reader = {"Resource": "arn:aws:states:::s3:listObjectsV2", "Parameters": {"Bucket": "b"}}
    processor = distributed("EXPRESS", Work=task())
    each = {"Type": "Map", "ItemReader": reader, "ItemProcessor": processor, "End": True}
    write("a.asl.json", flow(Ask=ask, Each=each))
    mocks = {
        "Ask": {"timeout": True},
        "Each": {"items": [{"Key": "x"}, {"Key": "y"}]},
        "Work": [{"when": {"Key": "y"}, "return": 2}, {"when": {"Key": "x"}, "return": 1}],
    }
    expect = {"output": [1, 2], "visits": {"Work": 2}, "elapsed": "30days"}
    cases = write("a.test.yaml", {"cases": [{"name": "a", "mocks": mocks, "expect": expect}]})
    assert 'not reached: catcher 1 of "Ask": No\n\n' in dandori("test", cases).stdout
    assert json.loads(dandori("cost", cases, "--json").stdout)["map_children"] == 2


def test_a_step_functions_local_mock_file_is_run(dandori, write):
    cases = {"Good": {"A": "Fine"}, "Short": {}}
    responses = {"Fine": {"0": {"Return": 5}}}
    write("m.json", {"StateMachines": {"M": {"TestCases": cases}}, "MockedResponses": responses})
    file = write("a.json", flow(A=task()))
    shown = dandori("test", file, "--mock-config", file.with_name("m.json"), status=1).stdout
    assert "ok    Good" in shown and "FAIL  Short" in shown
    case = {"name": "a", "test_case": "Good", "expect": {"output": 5}}
    dandori("test", write("a.test.yaml", {"mock_config": "m.json", "cases": [case]}))


@pytest.mark.parametrize("group", ["mocked_errors", "map_distributed", "map_s3"])
def test_recorded_histories_replay(dandori, shared, write, tmp_path, group):
    """AWS's own histories, turned into cases, pass against their definitions."""
    count = 0
    for line in (shared / f"conformance/cases/{group}.jsonl").read_text().splitlines():
        case = json.loads(line)
        events = case["expect"].get("history", [])
        if not events or "<<" in json.dumps(case["expect"].get("output")) or "anyOrder" in line:
            continue
        if "DataLimitExceeded" in line:
            continue
        events = [{**plain(event), "timestamp": "2026-01-01T10:00:00+02:00"} for event in events]
        definition = write(f"{count}.json", case["definition"])
        history = write("history.json", {"events": events[::-1]})
        made = dandori("test", "--from-history", history, definition.name).stdout
        write(f"{count}.test.yaml", made)
        count += 1
    assert count >= 10
    dandori("test", tmp_path)


def plain(value):
    if not isinstance(value, dict):
        return value
    if "$json" in value:
        return json.dumps(value["$json"])
    return {key: plain(field) for key, field in value.items()}


def save(server, arn, write, name="history.json"):
    events = {"events": server.history(arn)}
    return write(name, json.dumps(events, default=lambda time: time.isoformat()))


def test_a_servers_execution_replays_and_is_priced(dandori, serve, write):
    responses = {"0": {"Throw": {"Error": "Busy"}}, "1": {"Return": "a"}, "2": {"Return": "b"}}
    mocks = {
        "StateMachines": {"m": {"TestCases": {"T": {"Work": "R"}}}},
        "MockedResponses": {"R": responses},
    }
    server = serve("--mock-config", write("mocks.json", mocks), "--wait-time-scale", "0")
    parameters = {"item.$": "$", "id.$": "States.UUID()"}
    work = task(Parameters=parameters, Retry=[{"ErrorEquals": ["Busy"]}])
    children = distributed("STANDARD", Child={"Type": "Succeed"})
    definition = flow(
        Each={"Type": "Map", "ItemProcessor": flow(Work=work), "Next": "Fan"},
        Fan={"Type": "Map", "ItemProcessor": children, "End": True},
    )
    arn = server.begin(server.create(definition, "m") + "#T", ["x", "y"])
    server.wait(arn)
    history = save(server, arn, write)
    file = write("m.json", definition)
    case = dandori("test", "--from-history", history).stdout
    assert "item: x" in case and "id:" not in case
    dandori("test", write("m.test.yaml", case))

    recorded = json.loads(dandori("cost", file, "--history", history, "--json").stdout)
    assert (recorded["transitions"], recorded["retries"], recorded["map_children"]) == (7, 1, 2)
    env = {"DANDORI_URL": server.url, "DANDORI_KEY": server.key}
    live = json.loads(dandori("cost", arn, "--json", env=env).stdout)
    assert live["per_million"]["standard"] == pytest.approx(25 * (7 + 2 * (1 + 3)))
    assert recorded["per_million"]["standard"] == live["per_million"]["standard"]


FUNCTION = """
import time

def handler(event, context):
    time.sleep(event.get("sleep", 0))
    if event.get("fail"):
        raise ValueError("bad item")
    return event
"""
CONFIG = '[functions.work]\nruntime = "python"\nhandler = "work.handler"\nconcurrency = 4\n'


def test_calls_that_were_cut_short_do_not_decide_a_replay(dandori, serve, write):
    write("work.py", FUNCTION)
    server = serve(config=CONFIG)
    each = flow(Each={"Type": "Map", "ItemProcessor": flow(Work=task()), "End": True})
    slow = flow(Work=task()) | {"TimeoutSeconds": 1}
    for definition, data, ending in [
        (each, [{"sleep": 60}, {"sleep": 0.1, "fail": True}, {"sleep": 61}], "error: ValueError"),
        (slow, {"sleep": 60}, "status: TIMED_OUT"),
    ]:
        history = save(server, server.execute(definition, data)["executionArn"], write)
        case = dandori("test", "--from-history", history, write("a.json", definition)).stdout
        assert ending in case
        dandori("test", write("a.test.yaml", case))


def test_a_map_run_and_its_children_replay_and_are_priced(dandori, serve, write, tmp_path):
    write("work.py", FUNCTION)
    (tmp_path / "bucket").mkdir()
    write("bucket/items.json", [{"n": 1}, {"fail": True}, {"n": 3}])
    server = serve(config=CONFIG + '[buckets]\nbucket = "bucket"\n')
    work = task(Retry=[{"ErrorEquals": ["ValueError"], "MaxAttempts": 1}])
    each = {
        "Type": "Map",
        "ItemReader": {
            "Resource": "arn:aws:states:::s3:getObject",
            "ReaderConfig": {"InputType": "JSON"},
            "Parameters": {"Bucket": "bucket", "Key": "items.json"},
        },
        "ItemProcessor": distributed("STANDARD", Work=work),
        "ToleratedFailureCount": 1,
        "ResultPath": "$.results",
        "End": True,
    }
    file = write("a.json", flow(Each=each))
    arn = server.execute(flow(Each=each))["executionArn"]
    [run] = server.sfn.list_map_runs(executionArn=arn)["mapRuns"]
    listed = server.sfn.list_executions(mapRunArn=run["mapRunArn"], statusFilter="FAILED")
    parent = save(server, arn, write)
    child = save(server, listed["executions"][0]["executionArn"], write, "child.json")
    for history in (parent, child):
        write(f"{history.stem}.test.yaml", dandori("test", "--from-history", history, file).stdout)
    assert "2 passed" in dandori("test", "--require-coverage").stdout
    assert "mocks that Map whole" in dandori("cost", "history.test.yaml").stdout

    answer = cost(dandori, file, "--history", parent)
    assert answer["per_million"]["standard"] == pytest.approx(25 * (3 + 3 * (1 + 3)))
    answer = cost(dandori, file, "--history", parent, "--history", child)
    assert answer["per_million"]["standard"] == pytest.approx(25 * (3 + 3 * (1 + 4)))
    write("a.json", flow(Each=each | {"ResultPath": None}))
    shown = dandori("cost", file, "--history", parent, "--items", "7").stdout
    assert '7 children of "Each": the history does not say how many items it read' in shown


def test_a_mock_can_take_longer_than_its_state_allows(dandori, write):
    retry = [{"ErrorEquals": ["States.Timeout"], "IntervalSeconds": 5}]
    write("a.json", flow(A=task(TimeoutSeconds=60, Retry=retry)))
    mocks = {"A": [{"return": "late", "after": "1h"}, {"return": "in time", "after": "10s"}]}
    case = {"name": "a", "mocks": mocks, "expect": {"output": "in time", "elapsed": "75s"}}
    dandori("test", write("a.test.yaml", {"cases": [case]}))


def cost(dandori, file, *flags):
    return json.loads(dandori("cost", file, "--json", *flags).stdout)


def test_the_examples_of_the_pricing_page(dandori, write):
    def month(file, runs, *flags):
        bill = cost(dandori, file, "--runs", runs, *flags)["per_month"]
        return round(bill["standard"], 2), round(bill["express"], 2)

    two_tasks = write("two.json", flow(Upload=task(Next="Delete"), Delete=task()))
    assert month(two_tasks, 100_000)[0] == 9.90
    assert month(two_tasks, 1_000_000, "--task-time", "15s")[1] == 32.26

    supported = {"Variable": "$.format", "StringEquals": "JPEG", "Next": "Store"}
    branches = [flow(Recognize=task()), flow(Thumbnail=task())]
    images = flow(
        Extract=task(Next="Check", Retry=[{"ErrorEquals": ["Busy"]}]),
        Check={"Type": "Choice", "Choices": [supported], "Default": "Unsupported"},
        Unsupported={"Type": "Fail"},
        Store=task(Next="Both"),
        Both={"Type": "Parallel", "Branches": branches, "Next": "Tag"},
        Tag=task(),
    )
    assert month(write("images.json", images), 100_000)[0] == 22.40
    mocks = {state: {"return": {}} for state in ("Store", "Recognize", "Thumbnail", "Tag")}
    mocks["Extract"] = [{"throw": "Busy"}, {"return": {"format": "JPEG"}}]
    retried = write("images.test.yaml", {"cases": [{"name": "retried", "mocks": mocks}]})
    assert month(retried, 100_000)[0] == 24.90
    # Five calls one after another, since the branches overlap, and the retry's second.
    assert cost(dandori, retried, "--task-time", "1s")["express_seconds"] == 6

    # 50 MB and 400 payloads of 50 KB are billed as 128 MB. Ten rounds of 40 items take 10 s.
    each = flow(Each={"Type": "Map", "ItemProcessor": flow(Work=task()), "End": True})
    flags = ["--items", "400", "--payload", "50KB", "--task-time", "1s"]
    duration = 3.6e6 * 0.00001667 + 14.4e6 * 0.00000833 + 107e6 * 0.00000456
    assert month(write("each.json", each), 10**8, *flags)[1] == round(100 + duration, 2)


def test_an_estimate_takes_the_way_that_costs_most(dandori, write):
    rule = {"Variable": "$.many", "BooleanEquals": True, "Next": "Each"}
    definition = flow(
        Pick={"Type": "Choice", "Choices": [rule], "Default": "A"},
        A=task(Next="B"),
        B=task(),
        Each={"Type": "Map", "ItemProcessor": flow(Work=task()), "End": True},
    )
    assert cost(dandori, write("a.json", definition))["transitions"] == 104


def test_a_definition_is_priced_both_ways(dandori, write):
    file = write("a.json", flow(Upload=task(Next="Delete"), Delete=task()))
    answer = cost(dandori, file)
    assert [advice["kind"] for advice in answer["advice"]] == ["express"]
    assert cost(dandori, file, "--prices", write("p.toml", "transition = 1"))["per_run"] == {
        "standard": 4,
        "express": pytest.approx(1e-6 + 0.4 / 16 * 0.00001667),
    }


def test_a_case_is_priced_with_its_retries(dandori, order):
    answer = cost(dandori, order)
    assert (answer["transitions"], answer["retries"]) == (6, 2)
    assert answer["express_obstacles"] == ["it runs for more than five minutes"]


def test_advice_names_each_saving(dandori, write):
    again = {"Variable": "$.done", "IsPresent": False, "Next": "Pause"}
    definition = flow(
        A=task(Next="B"),
        B=task(Next="C"),
        C=task(Next="Submit"),
        Submit=task("arn:aws:states:::batch:submitJob", Next="Pause"),
        Pause={"Type": "Wait", "Seconds": 600, "Next": "Poll"},
        Poll=task(Next="Done"),
        Done={"Type": "Choice", "Choices": [again], "Default": "Each"},
        Each={"Type": "Map", "ItemProcessor": distributed("STANDARD", Work=task()), "End": True},
    )
    answer = cost(dandori, write("a.json", definition), "--items", "1000", "--rounds", "10")
    advice = {advice["kind"]: advice for advice in answer["advice"]}
    assert list(advice) == ["batch", "express_children", "callback", "nested_express"]
    assert advice["nested_express"]["states"] == ["A", "B", "C"]
    assert advice["callback"]["saving_per_run"] == pytest.approx(29 * 0.000025)
    assert advice["batch"]["saving_per_run"] == pytest.approx(990 * 4 * 0.000025)
    assert '"Submit" must not repeat' in answer["express_obstacles"][0]


@pytest.mark.parametrize("language", ["JSONPath", "JSONata"])
def test_calls_take_their_responses_in_the_same_order_every_time(dandori, write, language):
    each = flow(A=task(Next="T"), T=task(End=True))
    machine = flow(M={"Type": "Map", "ItemProcessor": each, "End": True})
    write("map.asl.json", machine | {"QueryLanguage": language})
    case = {
        "input": [0] * 6,
        "mocks": {"A": {"return": 0}, "T": [{"return": number} for number in range(6)]},
        "expect": {"output": list(range(6))},
    }
    cases = [case | {"name": f"run {number}"} for number in range(20)]
    dandori("test", write("map.test.yaml", {"cases": cases}))
