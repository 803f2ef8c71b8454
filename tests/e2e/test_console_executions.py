"""The pages of executions and Map Runs, used from 100 ms away, on two nodes over TLS."""

import json
import re
from urllib.parse import urlencode

import pytest
from browsing import audit, click, expect_status, far_user, visit
from conftest import eventually
from playwright.sync_api import expect

SITE_CONFIG = """
[[server.keys]]
file = "reader"
[functions.work]
runtime = "python"
handler = "app.work"
"""
SITE_FILES = {
    "app.py": """
import time

def work(event, _):
    print("saw", event["name"], "try", event.get("try"), flush=True)
    time.sleep(event.get("sleep", 0))
    if event["name"] == "bad":
        raise ValueError("it is bad")
"""
}
WORK = {"Type": "Task", "Resource": "arn:aws:lambda:us-east-1:123456789012:function:work"}
HOLD = {"Type": "Wait", "Seconds": 600, "End": True}
CATCH_ALL = [{"ErrorEquals": ["States.ALL"], "Next": "Hold"}]


def flow(**states):
    return {"StartAt": next(iter(states)), "States": states}


def each(processor, **fields):
    return {"Type": "Map", "ItemProcessor": processor, "End": True} | fields


def distributed(processor, **fields):
    config = {"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"}}
    return each(processor | config, **fields)


@pytest.fixture
def ask(node, request):
    """A Task that waits for an answer."""
    activity = node.sfn.create_activity(name=request.node.name[:60])["activityArn"]
    return {"Type": "Task", "Resource": activity, "End": True}


def select(page, state):
    page.locator(".timeline").get_by_role("link", name=state, exact=True).click()
    expect(page.locator(".card:has(> #inspector) h2")).to_have_text(state)


def text_of(node, path, **query):
    """A page's text, for what needs no browser."""
    return re.sub("<[^>]*>", "", node.http(f"{path}?{urlencode(query)}")[1])


def test_any_item_is_reached_and_followed_with_its_own_log(user, node):
    work = WORK | {"Catch": [{"ErrorEquals": ["ValueError"], "Next": "Skip"}], "Next": "Ship"}
    end = {"Type": "Succeed"}
    items = [{"name": "bad" if number == 5 else f"n{number}"} for number in range(210)]
    ran = node.execute(flow(Each=each(flow(Work=work, Ship=end, Skip=end))), items)
    visit(user, node, "/execution", arn=ran["executionArn"], state="Each")
    inspector, log = user.locator("#inspector"), user.locator("#log pre")
    expect(user.locator("#found li").first).to_have_text(re.compile('Item 5name: "bad"Caught'))
    click(user, "Item 5")
    expect(log).to_have_text(re.compile("^saw bad try None(?!.*saw)", re.DOTALL))
    expect(inspector).to_contain_text(re.compile("Causeit is bad\n +File"))
    audit(user)
    select(user, "Ship")
    expect(inspector).to_contain_text("Item 5 of Each has not entered this state")

    user.go_back()
    user.get_by_label("Find an item").fill("n99")
    click(user, "Item 99")
    expect(log).to_have_text("saw n99 try None")
    select(user, "Ship")
    user.reload()
    expect(user.locator("#facts")).to_contain_text('Item 99name: "n99"')


def test_each_attempt_has_its_log_even_if_it_hung_or_was_stopped(user, site, node):
    count = "$states.context.State.RetryCount"
    retry = [{"ErrorEquals": ["States.Timeout"], "IntervalSeconds": 1}]
    work = WORK | {"QueryLanguage": "JSONata", "Retry": retry, "End": True}
    work["Arguments"] = {"name": "slow", "sleep": 600, "try": f"{{% {count} %}}"}
    work["TimeoutSeconds"] = f"{{% {count} = 0 ? 5 : 600 %}}"
    arn = node.begin(node.create(flow(Work=work)))
    user.set_viewport_size({"width": 375, "height": 700})
    visit(user, node, "/execution", arn=arn)
    click(user, "Stop", "button")
    eventually(lambda: any("try 1" in it.log.read_text() for it in site.nodes))
    user.get_by_label("Cause").press("Enter")
    user.locator("#failure").get_by_role("link", name="Work").click()
    expect(user.locator("#facts")).to_be_in_viewport()
    expect(user.locator("#log pre")).to_have_text("saw slow try 1")
    click(user, "Attempt 1")
    expect(user.locator("#log pre")).to_have_text("saw slow try 0")


def test_many_attempts_are_picked_from_a_list(user, node):
    retry = {"ErrorEquals": ["ValueError"], "MaxAttempts": 6, "BackoffRate": 1}
    work = WORK | {"Parameters": {"name": "bad", "try.$": "$$.State.RetryCount"}, "End": True}
    work["Retry"] = [retry | {"JitterStrategy": "FULL"}]
    arn = node.execute(flow(Work=work))["executionArn"]
    visit(user, node, "/execution", arn=arn, state="Work")
    expect(user.locator("#log")).to_contain_text("Log of attempt 7saw bad try 6")
    user.get_by_label("Attempt").select_option("2")
    expect(user.locator("#log")).to_contain_text("Log of attempt 2saw bad try 1")


def test_tokens_say_what_they_are_about_and_enter_never_approves(user, new_page, site, node, ask):
    caught = ask | {"Catch": [{"ErrorEquals": ["Rejected"], "Next": "Refund"}]}
    machine = node.create(flow(Each=each(flow(Ask=caught, Refund={"Type": "Succeed"}))))
    arn = node.begin(machine, [{"total": 9, "invoiceId": f"A-{number}"} for number in range(25)])
    other = far_user(new_page(), site.nodes[1])
    for page, server in [(user, node), (other, site.nodes[1])]:
        visit(page, server, "/execution", arn=arn)
        expect(page.locator("#waiting")).to_contain_text("25 tasks are waiting")
        page.locator(".waiting > *", has_text='invoiceId: "A-23"').get_by_role("button").dblclick()
        expect(page.get_by_role("dialog")).to_contain_text("Answer Ask for item 23")
    other.get_by_role("dialog").get_by_label("Output").fill('"half written"')
    audit(user)
    user.get_by_role("dialog").get_by_label("Error").fill("Rejected")
    user.keyboard.press("Enter")
    expect(user.locator("#waiting")).to_contain_text("24 tasks are waiting")
    expect(user.locator(".state.succeeded")).to_contain_text("Refund")

    expect(other.get_by_role("dialog")).to_contain_text("no longer open")
    expect(other.get_by_role("dialog").get_by_label("Output")).to_have_value('"half written"')

    reader = {"Authorization": f"Bearer {(site.folder / 'reader').read_text().strip()}"}
    seen = node.http(f"/execution?arn={arn}", headers=reader)[1]
    assert "24 tasks are waiting" in seen and 'name="token"' not in seen
    editor = node.http(f"/editor?arn={machine}", headers=reader)[1]
    assert "readonly" in editor and ">Save<" not in editor


def test_a_redrive_made_elsewhere_revives_nested_states(user, site, node, ask):
    both = {"Type": "Parallel", "Branches": [flow(Each=each(flow(Ask=ask))), flow(Hold=HOLD)]}
    arn = node.begin(node.create(flow(Both=both | {"End": True})), [1])

    def fail(error):
        token = node.sfn.get_activity_task(activityArn=ask["Resource"])["taskToken"]
        node.sfn.send_task_failure(taskToken=token, error=error)

    fail("First")
    visit(user, node, "/execution", arn=arn, state="Each", events="true")
    expect(user.locator("#failure")).to_contain_text("First in Ask")
    site.nodes[1].sfn.redrive_execution(executionArn=arn)
    expect_status(user, "Running")
    expect(user.locator(".flow .running")).to_have_count(4)
    expect(user.get_by_role("row", name="ActivityScheduled").last).to_contain_text("Ask item 0")
    fail("Second")
    expect(user.locator("#inspector")).to_contain_text("ErrorSecond")


def test_the_banner_names_the_state_at_fault(node):
    def inside(task, **fields):
        return {"Type": "Parallel", "Branches": [flow(Work=task | {"End": True})]} | fields

    handled = inside(WORK | {"Parameters": {"name": "bad"}}, Catch=CATCH_ALL, Next="Hold")
    arn = node.begin(node.create(flow(P=handled, Hold=HOLD)))
    eventually(lambda: node.history(arn)[-1]["type"] == "WaitStateEntered")
    node.sfn.stop_execution(executionArn=arn)
    assert "Aborted in Hold" in text_of(node, "/execution", arn=arn)

    for field in ("Parameters", "ResultSelector"):
        task = WORK | {"Parameters": {"name": "fine"}} | {field: {"name.$": "$.missing"}}
        arn = node.execute(flow(P=inside(task, End=True)))["executionArn"]
        assert "States.Runtime in Work" in text_of(node, "/execution", arn=arn)
        node.sfn.redrive_execution(executionArn=arn)
        node.wait(arn)
        assert "States.Runtime in Work" in text_of(node, "/execution", arn=arn)


def test_a_map_run_names_its_failed_items_and_leads_to_a_redrive(user, site, node):
    items = [{"name": name} for name in ("a", "b", "bad", "c")]
    definition = flow(Each=distributed(flow(Work=WORK | {"End": True}), MaxConcurrency=1))
    arn = node.execute(definition, items)["executionArn"]
    visit(user, node, "/execution", arn=arn)
    user.locator("#family").get_by_role("link").click()
    expect(user.locator("#failure")).to_contain_text("States.ExceedToleratedFailureThreshold")
    click(user, "List the 1 that failed")
    row = re.compile('Item 2Failedname: "bad"ValueError it is bad')
    expect(user.locator("#listing tbody tr")).to_have_text([row])
    audit(user, "dark")
    click(user, "Item 2")
    user.locator("#failure").get_by_role("link", name="Map Run").click()

    code = site.folder / "app.py"
    code.write_text(SITE_FILES["app.py"].replace('== "bad"', '== "mended"'))
    try:
        user.get_by_role("button", name="Redrive", exact=True).dblclick()
        expect_status(user, "Succeeded")
    finally:
        code.write_text(SITE_FILES["app.py"])
    assert node.wait(arn)["redriveCount"] == 1


def test_lists_that_are_cut_short_say_so_and_show_trouble_first(node):
    nap = flow(Nap={"Type": "Wait", "SecondsPath": "$", "End": True})
    outer = each(flow(Inner=distributed(nap)), MaxConcurrency=1)
    arn = node.execute(flow(Outer=outer), [[0]] * 23 + [["soon"]])["executionArn"]
    page = text_of(node, "/execution", arn=arn)
    assert "20 of 24 Map Runs" in page and re.search("Map Run Inner · Item 23 [^M]*Failed", page)


def test_time_left_follows_a_change_of_concurrency(node):
    nap = flow(Nap={"Type": "Wait", "SecondsPath": "$", "End": True})
    arn = node.begin(node.create(flow(Each=distributed(nap, MaxConcurrency=1))), [1] + [600] * 99)
    [run] = eventually(lambda: node.sfn.list_map_runs(executionArn=arn)["mapRuns"])
    node.sfn.update_map_run(mapRunArn=run["mapRunArn"], maxConcurrency=100)

    def page():
        text = text_of(node, "/map-run", arn=run["mapRunArn"])
        return "1 succeeded99 running" in text and text

    # By the average, 99 items at one a second would take minutes.
    assert re.search(r"Time leftabout [\d.]+ s", eventually(page))


def test_numbers_are_shown_as_stored_and_a_visit_leads_to_its_child(node):
    child = node.create(flow(Echo={"Type": "Succeed"}))
    numbers = "[12345678901234567890123, 1.10]"
    arn = node.sfn.start_execution(stateMachineArn=child, input=numbers)["executionArn"]
    node.wait(arn)
    assert "12345678901234567890123,\n  1.10" in text_of(node, "/execution", arn=arn)
    assert node.http(f"/api/v1/executions/{arn}")[1]["input"] == json.loads(numbers)

    start = {"Type": "Task", "Resource": "arn:aws:states:::states:startExecution.sync", "End": True}
    start["Parameters"] = {"StateMachineArn": child, "Name": "the-child"}
    parent = node.execute(flow(Start=start))["executionArn"]
    assert "Child executionthe-child" in text_of(node, "/execution", arn=parent, state="Start")
