"""The console in Chromium. Script errors and serious accessibility findings fail a test."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from browsing import audit, click, expect_status, log_in, visit
from conftest import eventually
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def demo(binary, tmp_path_factory):
    """The login link of a running demo."""
    data = tmp_path_factory.mktemp("demo")
    command = [binary, "demo", "--data", data, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        links = (re.search(r"http://\S+key=\S+", line) for line in process.stdout)
        yield next(filter(None, links)).group()
        process.kill()


def test_log_in_create_run_and_watch(page, server):
    assert page.goto(f"{server.url}/?key=wrong").status == 401
    expect(page.locator("main")).to_contain_text("not one of this server's")
    assert page.goto(server.url).status == 401
    expect(page.locator("main")).to_contain_text("console.url")
    audit(page)
    log_in(page, server)
    assert "key" not in page.url
    click(page, "New workflow")
    page.get_by_label("Name", exact=True).fill("greeter")
    editor = page.get_by_label("Definition")
    text = editor.input_value()

    editor.fill(text.replace('"Next": "Greet"', '"Next": "Gret"'))
    expect(page.locator(".problems")).to_contain_text("Gret")
    expect(page.locator(".gutter .bad").first).to_have_text("8")
    audit(page)
    click(page, "Create", "button")
    expect(page.locator("#notice")).to_contain_text("Gret")

    editor.fill(text.replace('"Greet"', '"Wave"'))
    expect(page.locator(".flow")).to_contain_text("Wave")
    click(page, "Create", "button")
    page.get_by_label("Input").fill("{oops")
    click(page, "Start", "button")
    expect(page.locator("#notice")).to_contain_text("not valid JSON")
    page.get_by_label("Input").fill('{"n": 1}')
    page.get_by_label("Name").fill("first")
    audit(page, "dark")
    click(page, "Start", "button")

    expect_status(page, "Succeeded")
    expect(page.locator(".state.succeeded")).to_have_count(2)
    expect(page.locator("#inspector")).to_contain_text("Hello from first")


def test_inspect_a_failure_redrive_answer_and_stop(page, server):
    activity = server.sfn.create_activity(name="work")["activityArn"]
    task = {"Type": "Task", "Resource": activity, "Next": "Rest"}
    rest = {"Type": "Wait", "Seconds": 600, "End": True}
    machine = server.create({"StartAt": MARKUP, "States": {MARKUP: task, "Rest": rest}})
    arn = server.begin(machine, {MARKUP: MARKUP})
    log_in(page, server)
    visit(page, server, "/execution", arn=arn)
    expect(page.locator(".state.running")).to_have_count(1)

    token = server.sfn.get_activity_task(activityArn=activity)["taskToken"]
    server.sfn.send_task_failure(taskToken=token, error=MARKUP, cause=f"because {MARKUP}")
    expect_status(page, "Failed")
    page.locator(".state.failed").click()
    expect(page.locator("#inspector")).to_contain_text(f"because {MARKUP}")
    expect(page.locator("#inspector")).to_contain_text(f'"{MARKUP}": "{MARKUP}"')
    click(page, "Events")
    click(page, "ActivityFailed")
    expect(page.locator("#history pre")).to_contain_text(MARKUP)
    page.reload()
    expect(page.locator("#history pre")).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)
    audit(page)

    click(page, "Redrive", "button")
    expect_status(page, "Running")
    server.sfn.get_activity_task(activityArn=activity)
    click(page, "Answer", "button")
    page.get_by_label("Output").fill('{"by": "hand"}')
    with page.expect_response(re.compile("/execution")):  # What is typed outlasts a live update.
        pass
    click(page, "Send success", "button")
    expect(page.locator(".state.succeeded")).to_have_count(1)
    assert '{"by": "hand"}' in str(server.history(arn))

    click(page, "Stop", "button")
    click(page, "Stop execution", "button")
    expect_status(page, "Aborted")
    expect(page.locator(".state.aborted")).to_have_count(1)

    click(page, "Executions")
    page.get_by_label("Status").select_option("Failed")
    expect(page.get_by_text("No execution matches")).to_be_visible()
    page.get_by_label("Status").select_option("Aborted")
    expect(page.locator("tbody tr")).to_have_count(1)


def test_attempts_logs_and_cost_of_an_express_run(page, serve, tmp_path):
    (tmp_path / "app.py").write_text("def run(event, _):\n    print('saw', event)\n    1 / event")
    server = serve(config='[functions.divide]\nruntime = "python"\nhandler = "app.run"')
    task = {"Type": "Task", "Resource": "arn:aws:lambda:us-east-1:123456789012:function:divide"}
    task |= {"Retry": [{"ErrorEquals": ["States.ALL"], "MaxAttempts": 1}], "End": True}
    processor = {"StartAt": "Divide", "States": {"Divide": task}}
    each = {"Type": "Map", "ItemProcessor": processor, "MaxConcurrency": 1, "End": True}
    machine = server.create({"StartAt": "Each", "States": {"Each": each}}, type="EXPRESS")
    ran = server.sfn.start_sync_execution(stateMachineArn=machine, input="[7, 0]")
    log_in(page, server)
    visit(page, server, "/execution", arn=ran["executionArn"])
    expect(page.locator("#figures")).to_contain_text(re.compile(r"Cost on AWS\$0\.0000"))
    page.locator("#notices").get_by_role("link", name="Divide").click()
    inspector = page.locator("#inspector")
    expect(inspector).to_contain_text(re.compile("Visit 2 of 2.*2 attempts.*saw 0", re.DOTALL))
    click(page, "Previous")
    expect(inspector).to_contain_text("saw 7")
    expect(inspector).not_to_contain_text("saw 0")


def test_a_read_only_key_is_shown_no_controls_or_tokens(serve, tmp_path):
    server = serve(config='[[server.keys]]\nfile = "viewer"')
    activity = server.sfn.create_activity(name="work")["activityArn"]
    task = {"Type": "Task", "Resource": activity, "End": True}
    path = "/execution?arn=" + server.begin(server.create({"StartAt": "A", "States": {"A": task}}))
    token = server.sfn.get_activity_task(activityArn=activity)["taskToken"]
    viewer = {"Authorization": f"Bearer {(tmp_path / 'viewer').read_text().strip()}"}
    assert token in server.http(path)[1]
    status, seen = server.http(path, headers=viewer)
    assert (status, token in seen, "<form" in seen.split("<main")[1]) == (200, False, False)


def test_pan_and_zoom(page, server):
    states = {f"S{n}": {"Type": "Pass", "Next": f"S{n + 1}"} for n in range(30)}
    arn = server.create({"StartAt": "S0", "States": states | {"S30": {"Type": "Succeed"}}})
    log_in(page, server)
    visit(page, server, "/workflow", arn=arn)
    state = page.locator(".state").nth(3)
    before = state.bounding_box()
    state.hover()
    page.mouse.down()
    page.mouse.move(before["x"], before["y"] - 100, steps=4)
    page.mouse.up()
    assert state.bounding_box()["y"] < before["y"] - 50
    assert "state=" not in page.url
    click(page, "Zoom in", "button")
    assert state.bounding_box()["width"] == pytest.approx(before["width"] * 1.25, rel=0.03)


def test_change_a_map_runs_concurrency(page, server):
    processor = {
        "ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"},
        "StartAt": "Nap",
        "States": {"Nap": {"Type": "Wait", "SecondsPath": "$", "End": True}},
    }
    each = {"Type": "Map", "ItemProcessor": processor, "MaxConcurrency": 1, "End": True}
    each["ToleratedFailureCount"] = 1
    machine = server.create({"StartAt": "Each", "States": {"Each": each}})
    arn = server.begin(machine, ["not a number", 600, 600, 600])
    eventually(lambda: server.sfn.list_map_runs(executionArn=arn)["mapRuns"])
    log_in(page, server)
    visit(page, server, "/execution", arn=arn)
    page.locator("#family").get_by_role("link").click()
    expect(page.locator("#failed tbody tr")).to_contain_text("States.Runtime")
    page.get_by_label("Concurrency").fill("3")
    click(page, "Apply", "button")
    expect(page.locator("#progress")).to_contain_text("3 running")
    audit(page)
    page.locator("#failed tbody a").click()
    expect(page.locator(".state.failed")).to_contain_text("Nap")

    [run] = server.sfn.list_map_runs(executionArn=arn)["mapRuns"]
    form = urlencode({"arn": run["mapRunArn"], "concurrency": 10_001}).encode()
    status, refusal = server.http("/map-run", form, headers={"Origin": server.url})
    assert status == 400 and "at most 10,000" in refusal


def test_a_map_runs_figures_leave_out_aborted_items_and_stopped_time(server):
    processor = {
        "ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"},
        "StartAt": "Nap",
        "States": {"Nap": {"Type": "Wait", "SecondsPath": "$", "End": True}},
    }
    each = {"Type": "Map", "ItemProcessor": processor, "End": True}
    arn = server.begin(server.create({"StartAt": "Each", "States": {"Each": each}}), [0, 600, 600])
    [run] = eventually(lambda: server.sfn.list_map_runs(executionArn=arn)["mapRuns"])

    def reach(state, count):
        def described():
            run_now = server.sfn.describe_map_run(mapRunArn=run["mapRunArn"])
            return run_now["itemCounts"][state] == count and run_now

        return eventually(described)

    def figure(name):
        page = server.http("/map-run?" + urlencode({"arn": run["mapRunArn"]}))[1]
        return re.search(f"<dt>{name}</dt><dd>([^<]*)", page)[1]

    reach("succeeded", 1)
    server.sfn.stop_execution(executionArn=arn)
    reach("aborted", 2)
    assert figure("Items done") == "1"
    time.sleep(1.5)
    server.sfn.redrive_execution(executionArn=arn)
    started = reach("running", 2)["startDate"].timestamp()
    number, unit = figure("Duration").split()
    assert float(number) / {"ms": 1000, "s": 1}[unit] <= time.time() - started - 1.4


def test_search_sort_drill_fit_and_query(page, demo):
    page.goto(demo)
    audit(page)
    click(page, "Catalog")
    names = page.locator("tbody td > a")
    expect(page.get_by_role("row", name="night-rain")).to_contain_text("Data lost")
    audit(page, "dark")
    page.get_by_label("Select datasets/parking").check()
    page.get_by_label("Search").fill("urban")
    expect(names).to_have_text(["datasets/tokyo-urban", "datasets/osaka-urban"])
    click(page, "Dataset")
    expect(names).to_have_text(["datasets/osaka-urban", "datasets/tokyo-urban"])
    assert "search=urban" in page.url

    page.get_by_label("Select datasets/tokyo-urban").check()
    click(page, "Check fit of selected", "button")
    for capacity, verdict in [("2 TB", "It does not fit"), ("1 PB", "It fits")]:
        page.get_by_label("Capacity").fill(capacity)
        click(page, "Check fit", "button")
        expect(page.get_by_role("status")).to_contain_text(verdict)
    expect(page.locator("tbody tr")).to_have_count(2)
    audit(page)

    click(page, "Datasets")
    click(page, "datasets/tokyo-urban")
    audit(page, "dark")
    click(page, "Browse")
    page.locator(".treemap a").first.click()
    click(page, "camera/")
    expect(page.get_by_role("cell", name="part-03.mp4")).to_be_visible()
    audit(page)

    for tab, text in [("Changes", "night-rain"), ("Checks", "night-rain"), ("Cost", "GLACIER_IR")]:
        click(page, tab)
        expect(page.locator("main")).to_contain_text(text)
        audit(page)
    click(page, "Refresh", "button")
    expect(page.locator("#notice")).to_contain_text("already has the newest")


def test_accept_a_finding_and_reopen_it(page, demo):
    page.goto(demo)
    click(page, "Catalog")
    click(page, "Checks")
    row = page.get_by_role("row", name="hokkaido-snow")
    expect(row).to_contain_text("lacks radar/")
    row.get_by_role("button", name="Accept", exact=True).click()
    row.get_by_label("Why").fill("<b>iced over</b>")
    row.get_by_role("button", name="Accept finding").click()
    expect(row).to_have_count(0)
    page.get_by_label("Show accepted").check()
    click(page, "Check", "button")
    expect(row).to_contain_text("<b>iced over</b>")
    audit(page)
    row.get_by_role("button", name="Reopen").click()
    expect(row.get_by_role("button", name="Accept", exact=True)).to_be_visible()


def test_the_snapshot_is_on_every_page_and_goes_along(page, demo):
    page.goto(demo)
    page.get_by_role("link", name="Snapshot taken").click()
    with page.expect_response(re.compile("at=")):
        [older] = page.get_by_label("Snapshot").select_option(index=3)
    expect(page).to_have_url(re.compile("at="))
    for links in (["Changes"], ["Datasets", "datasets/tokyo-urban", "Latest changes"]):
        for link in links:
            click(page, link)
        expect(page.get_by_role("combobox", name="To", exact=True)).to_have_value(older)


def test_query(page, demo):
    page.goto(demo)
    click(page, "Catalog")
    click(page, "SQL")
    page.get_by_label("Query").fill("SELECT nothing FROM objects")
    click(page, "Run", "button")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("nothing")
    page.get_by_label("Query").fill("SELECT count(*) > 0 AS found FROM objects")
    page.keyboard.press("Control+Enter")
    expect(page.locator("tbody")).to_have_text("true")
    audit(page)


def test_keys_stay_text_on_pages_and_in_exports(page, dandori, server, tmp_path):
    log_in(page, server)
    click(page, "Catalog")
    expect(page.get_by_text("No snapshots yet")).to_be_visible()
    for folder in (MARKUP, "=1+1"):
        (tmp_path / "files" / folder).mkdir(parents=True)
        (tmp_path / "files" / folder / MARKUP).write_text("x")
    dandori("catalog", "scan", "files")
    page.reload()
    with page.expect_download() as download:
        click(page, "CSV")
    exported = download.value.path().read_text()
    assert "=1+1" in exported
    assert not re.search(r'(^|,)"?=', exported, re.MULTILINE)

    click(page, MARKUP)
    expect(page.locator("h1")).to_have_text(MARKUP)
    click(page, "Browse")
    expect(page.locator("tbody")).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)

    (tmp_path / "files" / MARKUP / "later").write_text("x")
    click(page, "Refresh", "button")
    expect(page.locator("tbody")).to_contain_text("later")
    click(page, "Changes")
    click(page, f"{MARKUP}/")
    click(page, f"{MARKUP}/*")
    expect(page.locator("tbody")).to_contain_text("later")


def test_fits_a_narrow_window(page, demo):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(demo)
    for link in ("book-trip", "Catalog", "Folders", "Executions"):
        click(page, link)
        page.wait_for_load_state()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, link


def test_refuses_requests_from_other_sites(server):
    machine = server.create({"StartAt": "A", "States": {"A": {"Type": "Succeed"}}})
    form = urlencode({"arn": machine}).encode()
    for headers in ({}, {"Sec-Fetch-Site": "same-site", "Origin": server.url}):
        assert server.http("/workflow/start", form, headers=headers)[0] == 403
    assert not server.sfn.list_executions(stateMachineArn=machine)["executions"]
    linked = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert server.http("/", headers=linked)[0] == 200
    assert server.http("/", headers=linked | {"Sec-Fetch-Dest": "iframe"})[0] == 403


# Measures each picture with the browser's real fonts, and names what is clipped or overlaps.
UNTIDY = """pictures => pictures.flatMap(([name, svg]) => {
    document.body.innerHTML = svg;
    const box = element => element.getBBox();
    const inside = (a, b) => a.x >= b.x - 1 && a.y >= b.y - 1
        && a.x + a.width <= b.x + b.width + 1 && a.y + a.height <= b.y + b.height + 1;
    const meet = (a, b) => a.x + 1 < b.x + b.width && b.x + 1 < a.x + a.width
        && a.y + 1 < b.y + b.height && b.y + 1 < a.y + a.height;
    const rects = [...document.querySelectorAll("g > rect")];
    const page = document.querySelector("svg").viewBox.baseVal;
    const clipped = [...document.querySelectorAll("text")]
        .filter(text => !inside(box(text), box(text.parentNode.querySelector("rect"))));
    const holds = (a, b) => a.parentNode.matches(".group") && inside(box(b), box(a));
    const crowded = rects.filter((b, place) => !inside(box(b), page)
        || rects.slice(0, place).some(a => meet(box(a), box(b)) && !holds(a, b)));
    return [...clipped, ...crowded].map(element => `${name}: ${element.parentNode.textContent}`);
})"""


def test_every_shared_definition_draws_tidily(page, dandori, shared, tmp_path):
    lines = (shared / "definitions/definitions.jsonl").read_text().splitlines()
    valid = [case for case in map(json.loads, lines) if case["valid"]]

    def draw(number, case):
        file = tmp_path / f"{number}.{case['format']}"
        file.write_text(case["text"])
        return case["id"], dandori("graph", file).stdout

    with ThreadPoolExecutor(2) as pool:
        pictures = list(pool.map(draw, range(len(valid)), valid))
    assert len(pictures) > 100
    assert page.evaluate(UNTIDY, pictures) == []
