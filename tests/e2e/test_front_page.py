"""The console's front page answers "is anything wrong?", and leads to where one can act."""

import re

from browsing import audit, click, far_user, log_in
from conftest import eventually
from playwright.sync_api import expect
from test_alerts import FAILS, PASSES
from test_check import CONFIG as LAB_CONFIG
from test_check import lab  # noqa: F401
from workflows import one_state, task

IF_ASKED = {
    "StartAt": "Asked?",
    "States": {
        "Asked?": {
            "Type": "Choice",
            "Choices": [{"Variable": "$.fail", "IsPresent": True, "Next": "F"}],
            "Default": "Only",
        },
        **FAILS["States"],
        **PASSES["States"],
    },
}
SLEEPS = one_state({"Type": "Wait", "Seconds": 3600})


def approval(server):
    parameters = {"StateMachineArn": server.create(PASSES), "Input": {"t.$": "$$.Task.Token"}}
    return task("states:startExecution.waitForTaskToken", parameters)


def each(processor):
    config = {"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"}}
    renamed = {"StartAt": "Item", "States": {"Item": processor["States"]["Only"]}}
    return one_state({"Type": "Map", "ItemProcessor": renamed | config})


def test_failures_show_among_many_workflows(site, page):
    server = site.nodes[0]
    machines = [server.create(IF_ASKED, f"{'wW'[n % 2]}{n:02}") for n in range(55)]
    far_user(page, server)
    verdict = page.locator("#heading .badge")
    expect(verdict).to_have_text("Nothing wrong in the last 24 hours")
    expect(page.locator("#listing footer")).to_contain_text("1 to 50 of 55 workflows")
    expect(page.locator("#listing tbody tr").nth(1)).to_contain_text("W01")

    # Both are on the second page, and the failure of one is followed by many successes.
    for machine in (machines[52], machines[54], machines[54]):
        server.wait(server.begin(machine, {"fail": True}))
    for _ in range(21):
        server.begin(machines[52])
    expect(verdict).to_have_text("3 failed executions")
    groups = [re.compile("w54Boom2F"), re.compile("w52Boom1F")]
    expect(page.locator("#failures tbody tr")).to_have_text(groups)
    audit(page)

    page.get_by_label("Only with failures").check()
    rows = [re.compile("w542 failed"), re.compile("w521 failed")]
    expect(page.locator("#listing tbody tr")).to_have_text(rows)
    page.get_by_label("Count the failures of").select_option("7d")
    expect(page.locator("#failures h2")).to_have_text("Failures in the last 7 days")
    page.reload()
    expect(page.locator("#listing tbody tr")).to_have_text(rows)

    click(page, "Boom")
    expect(page.locator("#listing tbody tr")).to_have_count(2)
    page.go_back()
    expect(page.get_by_label("Only with failures")).to_be_checked()
    assert "Go to the first page" in server.http("/?offset=9999")[1]


def test_what_waits_runs_or_is_wrong_with_the_data_leads_to_its_page(lab, serve, page):  # noqa: F811
    server = serve(config=LAB_CONFIG)
    asks = approval(server)
    approve = server.create(asks, "approve")
    for number in range(3):
        server.begin(approve, name=f"release-{number}")
    server.begin(server.create(each(asks), "review"), [1])
    # Waiting for a child is not waiting for an answer.
    sleeper = server.create(SLEEPS)
    server.begin(server.create(task("states:startExecution.sync", {"StateMachineArn": sleeper})))
    log_in(page, server)
    expect(page.locator("#heading .badge")).to_have_text("1 data problem")
    waiting = page.locator("#waiting tbody tr")
    rows = ["release-0approveOnly", "release-1", "3 wait in approve", "review/"]
    expect(waiting).to_have_text([re.compile(row) for row in rows])
    expect(page.locator("#map-runs tbody tr")).to_contain_text("0 of 1")
    audit(page, "dark")

    page.locator("#waiting").get_by_role("link", name="Show all").click()
    click(page, "release-2")
    expect(page.get_by_role("button", name=re.compile("Answer"))).to_be_visible()
    server.sfn.stop_execution(
        executionArn=approve.replace("stateMachine", "execution") + ":release-2"
    )
    page.go_back()
    expect(waiting).to_have_count(3)

    page.locator("#map-runs").get_by_role("link", name="Only").click()
    expect(page.locator("#heading")).to_contain_text("Map Run")
    page.go_back()
    page.locator("#data-problems").get_by_role("link", name="assays").click()
    expect(page.locator("main")).to_contain_text("assays/run4/")


def test_a_task_that_the_last_release_left_waiting_is_shown(serve, released):
    old = serve(binary=released)
    arn = old.begin(old.create(approval(old), "approve"), name="from-before")
    eventually(lambda: old.history(arn)[-1]["type"] == "TaskSubmitted")
    assert old.stop() == 0
    assert re.search(r'id="waiting".*>from-before</a>', serve().http("/")[1])


def test_a_key_sees_only_its_own_machines_troubles(serve, tmp_path):
    server = serve(config='[[server.keys]]\nfile = "ours"\nmachines = ["ours-*"]')
    asks = approval(server)
    for team in ("ours", "theirs"):
        server.wait(server.begin(server.create(FAILS, f"{team}-fails")))
        server.begin(server.create(each(asks), f"{team}-waits"), [1])
    eventually(lambda: len(re.findall(r"<small>\w+-waits/", server.http("/")[1])) == 2)
    key = (tmp_path / "ours").read_text().strip()
    shown = server.http("/", headers={"Authorization": f"Bearer {key}"})[1]
    assert "1 failed execution<" in shown and "theirs" not in shown
    assert "Waiting for an answer" in shown and "Running Map Runs" in shown
