"""`dandori graph`. What a browser makes of its pictures is tested in test_console.py."""

import json
from xml.etree import ElementTree

RETRYING = {
    "StartAt": "Try",
    "States": {
        "Try": {
            "Type": "Parallel",
            "Branches": [{"StartAt": "Break", "States": {"Break": {"Type": "Fail", "Error": "E"}}}],
            "Catch": [{"ErrorEquals": ["E"], "Next": "Big?"}],
            "Next": "Unreached",
        },
        "Big?": {
            "Type": "Choice",
            "Choices": [{"Variable": "$.Error", "StringEquals": "x", "Next": "Unreached"}],
            "Default": "Done",
        },
        "Unreached": {"Type": "Succeed"},
        "Done": {"Type": "Succeed"},
    },
}


def outcomes(svg):
    """Each state's name, with the class that colours it."""
    groups = ElementTree.fromstring(svg).findall(".//{*}g")
    states = [group for group in groups if group.get("class").startswith("state")]
    return {state.find("{*}text").text: state.get("class").split()[2] for state in states}


def test_draws_a_file_as_svg_or_mermaid(dandori, tmp_path):
    (tmp_path / "flow.json").write_text(json.dumps(RETRYING))
    svg = dandori("graph", "flow.json").stdout
    assert list(outcomes(svg)) == ["Try", "Break", "Big?", "Unreached", "Done"]
    assert '$.Error = "x"' in ElementTree.fromstring(svg).itertext()

    mermaid = dandori("graph", "flow.json", "--format", "mermaid").stdout
    assert 'subgraph s0["Try (Parallel)"]' in mermaid
    assert 's0 -.->|"E"| s1' in mermaid


def test_draws_a_definition_of_the_largest_size(dandori, tmp_path):
    rules = [{"Variable": "$.n", "NumericEquals": n, "Next": f"A{n}"} for n in range(3000)]
    states = {"Pick": {"Type": "Choice", "Choices": rules}}
    states |= {f"A{n}": {"Type": "Pass", "Next": "B0"} for n in range(3000)}
    states |= {f"B{n}": {"Type": "Pass", "Next": f"B{n + 1}"} for n in range(3000)}
    states["B3000"] = {"Type": "Succeed"}
    (tmp_path / "flow.json").write_text(json.dumps({"StartAt": "Pick", "States": states}))
    assert list(outcomes(dandori("graph", "flow.json").stdout)) == list(states)


def test_refuses_an_invalid_definition(dandori, tmp_path):
    (tmp_path / "flow.json").write_text(json.dumps(RETRYING | {"StartAt": "Nowhere"}))
    refused = dandori("graph", "flow.json", status=2)
    assert "Nowhere" in refused.stderr
    assert not refused.stdout


def test_colours_by_an_execution(dandori, server):
    arn = server.execute(RETRYING)["executionArn"]
    assert outcomes(dandori("graph", arn).stdout) == {
        "Try": "caught",
        "Break": "failed",
        "Big?": "succeeded",
        "Unreached": "idle",
        "Done": "succeeded",
    }
    assert "class s0 caught" in dandori("graph", arn, "--format", "mermaid").stdout


def test_a_task_that_fails_a_branch_is_not_merely_aborted(dandori, server):
    task = {"Type": "Task", "Resource": "arn:aws:lambda:us-east-1:123456789012:function:absent"}
    branch = {"StartAt": "Call", "States": {"Call": task | {"End": True}}}
    both = {"Type": "Parallel", "Branches": [branch], "End": True}
    arn = server.execute({"StartAt": "Both", "States": {"Both": both}})["executionArn"]
    assert outcomes(dandori("graph", arn).stdout) == {"Both": "failed", "Call": "failed"}


def test_a_failing_branch_aborts_its_sibling(dandori, server):
    def chain(*states):
        links = [{"Next": name} for name, _ in states[1:]] + [{}]
        return {
            "StartAt": states[0][0],
            "States": {
                name: state | link for (name, state), link in zip(states, links, strict=True)
            },
        }

    slow = chain(("Slow", {"Type": "Wait", "Seconds": 60, "End": True}))
    broken = chain(
        ("Fine", {"Type": "Pass"}),
        ("Broken", {"Type": "Pass", "InputPath": "$.missing", "End": True}),
    )
    both = chain(("Both", {"Type": "Parallel", "Branches": [slow, broken], "End": True}))
    arn = server.execute(both)["executionArn"]
    assert outcomes(dandori("graph", arn).stdout) == {
        "Both": "failed",
        "Slow": "aborted",
        "Fine": "succeeded",
        "Broken": "failed",
    }
