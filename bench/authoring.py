"""The commands for authors, as a definition grows to AWS's limit."""

import json
from functools import partial

from .machines import CALL, PASS, chain
from .program import Json, Program
from .table import GROWTH_COLUMNS, Rows, Table, Times, growths, median


def stage(number: int) -> dict[str, Json]:
    """A Choice, a Task with a retrier and a catcher, and a Parallel state, leading to the next."""
    choose, call, fork, undo = (f"{name} {number}" for name in ("Check", "Call", "Fork", "Undo"))
    rule = {"Variable": "$.kind", "StringEquals": f"kind {number}", "Next": call}
    branches = [chain(PASS, PASS, prefix=f"Step {number}{side}") for side in "ab"]
    onwards = {"Next": f"Check {number + 1}"}
    return {
        choose: {"Type": "Choice", "Choices": [rule], "Default": fork},
        call: CALL
        | {
            "Parameters": {"id.$": "States.Format('{}-x', $.kind)"},
            "Retry": [{"ErrorEquals": ["States.ALL"]}],
            "Catch": [{"ErrorEquals": ["States.ALL"], "Next": undo}],
            "Next": fork,
        },
        undo: PASS | onwards,
        fork: {"Type": "Parallel", "Branches": branches, "ResultPath": None} | onwards,
    }


def definition(size: int) -> Json:
    stages = size // len(json.dumps(stage(1000)))
    states = {name: state for number in range(stages) for name, state in stage(number).items()}
    return {"StartAt": "Check 0", "States": states | {f"Check {stages}": {"Type": "Succeed"}}}


def commands() -> Rows:
    def measure(size: int) -> dict[str, Times]:
        with Program() as program:
            (program.folder / "it.asl.json").write_text(json.dumps(definition(size)))
            options = {"run": ["--input", '{"kind": ""}']}
            return {
                f"`{name}`, by bytes": [
                    median(partial(program.run, name, "it.asl.json", *options.get(name, [])))
                ]
                for name in ("validate", "graph", "cost", "run")
            }

    yield from growths((1000, 100_000, 1_000_000), measure)


TABLE = Table(GROWTH_COLUMNS, [commands])
