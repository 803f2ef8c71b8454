"""Workflows' pages and the editor, used from 100 ms away, on two nodes over TLS."""

import json
import re

from browsing import audit, click, far_user, visit
from playwright.sync_api import expect

YAML = """\
StartAt: Pause
States:
  Pause:
    Type: Wait
    Seconds: {seconds}
    Next: Done
  Done:
    Type: Succeed
"""


def priced(factor, name="Price"):
    state = {"Type": "Pass", "Output": f"{{% $states.input.qty * {factor} %}}", "End": True}
    return json.dumps({"QueryLanguage": "JSONata", "StartAt": name, "States": {name: state}})


def text_box(page):
    return page.get_by_label("Definition, in JSON or YAML")


def stored(node, arn):
    return node.sfn.describe_state_machine(stateMachineArn=arn)["definition"]


def test_the_verdict_is_about_the_text_shown_and_decides_the_save(user, node):
    visit(user, node, "/editor")
    text, problems, notice = text_box(user), user.locator(".problems"), user.locator("#notice")
    for wrong, line in [
        (YAML.format(seconds=1).replace("    Next", "   Next"), 6),
        ('{\n"StartAt": "A,\n"States": {}}', 2),
        (YAML.format(seconds="${Delay}"), 5),
    ]:
        text.fill(wrong)
        expect(problems).to_contain_text(f"Line {line}")
    user.get_by_label("Name", exact=True).fill("my flow")
    user.get_by_label("Name", exact=True).press("Enter")
    expect(notice).to_contain_text("Line 5")

    click(user, "Executions")
    user.wait_for_url(re.compile("/executions"))
    for come_back in (user.go_back, user.reload):
        come_back()
        expect(text).to_have_value(re.compile("Delay"))
        expect(problems).to_contain_text("Line 5")
    expect(user.locator("#restored")).to_be_visible()

    # The refusal arrives after a preview has been asked for, and must still be shown.
    text.fill(YAML.format(seconds=1))
    text.press("Control+Enter")
    expect(notice).to_contain_text("no spaces")
    user.get_by_label("Name", exact=True).fill("my-flow")
    expect(notice).to_be_hidden()
    user.get_by_label("Publish a version").check()
    user.get_by_role("button", name="Create").dblclick()
    expect(notice).to_have_text("Created. It is published as version 1.")
    visit(user, node, "/editor")
    expect(text).to_have_value(re.compile("Greet"))


def test_a_save_shows_what_it_would_replace(user, new_page, site, node):
    arn = node.create(priced(10), name="shared", publish=True)
    other = far_user(new_page(), site.nodes[1])
    visit(user, node, "/editor", arn=arn)
    visit(other, site.nodes[1], "/editor", arn=arn)
    text_box(user).fill(priced(30))
    text_box(other).fill(priced(20))
    click(other, "Save", "button")
    expect(other.locator("#notice")).to_have_text("Saved.")

    user.reload()  # The draft remembers what it began as.
    click(user, "Save", "button")
    expect(user.locator("#difference del")).to_contain_text("qty * 20")
    expect(user.locator("#difference ins")).to_contain_text("qty * 30")
    assert "qty * 20" in stored(node, arn)
    audit(user)
    click(user, "Replace it", "button")
    expect(user.locator("#notice")).to_have_text("Saved.")
    assert "qty * 30" in stored(node, arn)

    visit(user, node, "/editor", arn=f"{arn}:1")
    expect(user.locator("main")).to_contain_text("This text is version 1")
    click(user, "Save", "button")
    expect(user.get_by_role("button", name="Replace it")).to_be_visible()


def test_an_alias_shows_what_it_runs_and_starts_once(user, node):
    arn = node.create(priced(10), name="aliased", publish=True)
    routing = [{"stateMachineVersionArn": f"{arn}:1", "weight": 100}]
    node.sfn.create_state_machine_alias(name="prod", routingConfiguration=routing)
    node.sfn.update_state_machine(stateMachineArn=arn, definition=priced(30, "DraftOnly"))
    visit(user, node, "/workflow", arn=arn, tab="executions", status="LOST")
    expect(user.locator("main")).to_contain_text("status is one of")
    click(user, "Versions")
    expect(user.locator("main")).to_contain_text("The current definition is not published")
    click(user, "prod")
    expect(user.locator("#routing")).to_contain_text("version 1 (shown here)")

    user.get_by_label("Input").fill('{"qty": 7}')
    user.locator(".state").click()
    expect(user.locator("#inspector")).to_contain_text("qty * 10")
    user.go_back()
    expect(user.get_by_label("Input")).to_have_value('{"qty": 7}')
    # Presses all through the answer and the loading of the next page.
    user.get_by_role("button", name="Start").evaluate("it => setInterval(() => it.click(), 30)")
    expect(user.locator("#inspector")).to_contain_text("70")
    assert len(node.sfn.list_executions(stateMachineArn=arn)["executions"]) == 1
    click(user, "Not the current one")
    expect(user.locator("#history")).to_contain_text("qty * 10")


def test_indents_and_tries_a_state(user, node):
    visit(user, node, "/editor")
    text = text_box(user)
    text.fill("")
    text.press_sequentially("StartAt: Ask\nStates:\nAsk:\nType: Task\nEnd: true\n")
    expect(text).to_have_value("StartAt: Ask\nStates:\n  Ask:\n    Type: Task\n    End: true\n    ")
    fields = {
        "Resource": "arn:aws:lambda:us-east-1:123456789012:function:absent",
        "InputPath": "$.order",
        "Parameters": '{"sku.$": "$.item"}',
        "ResultSelector": '{"cost.$": "$.price"}',
        "ResultPath": "$.quote",
    }
    user.keyboard.insert_text("\n    ".join(f"{name}: {value}" for name, value in fields.items()))
    expect(user.locator(".verdict")).to_contain_text("Valid")
    user.locator(".state", has_text="absent").click()
    user.get_by_role("textbox", name="Input").fill('{"order": {"item": "tea"}}')
    user.get_by_label("Result or error").fill('{"price": 3}')
    user.keyboard.press("Control+Enter")
    steps = 'Ask succeeds.*InputPath.*Parameters.*"sku": "tea".*ResultSelector.*"cost": 3.*"quote"'
    expect(user.locator("#tried")).to_contain_text(re.compile(steps, re.DOTALL))
    audit(user, "dark")
    user.get_by_label("If it is a Task").select_option("fails")
    user.get_by_label("Result or error").fill("OutOfStock")
    user.get_by_label("State", exact=True).press("Enter")
    expect(user.locator("#tried")).to_contain_text("Ask fails with OutOfStock")


def test_a_large_definition_is_shown_and_saved_whole(user, node):
    rows = json.dumps([{"a": "b"}] * 14_000, separators=(",", ":"))
    state = f'{{"Type":"Pass","Result":[{rows},12345678901234567890123],"End":true}}'
    arn = node.create(f'{{"StartAt":"A","States":{{"A":{state}}}}}', name="large")
    assert "12345678901234567890123" in node.http(f"/workflow?tab=definition&arn={arn}")[1]
    visit(user, node, "/editor", arn=arn)
    assert user.locator(".gutter div").count() < 100
    text_box(user).press("Enter")
    click(user, "Save", "button")
    expect(user.locator("#notice")).to_have_text("Saved.")
    assert len(stored(node, arn)) > 600_000 and "12345678901234567890123" in stored(node, arn)
