"""The work that has a target, each piece beside what it is measured against."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from . import items, reports
from .load import Outcome
from .machines import PASS, chain, reader
from .peers import best, node_rows, on_restate, our_steps, our_tasks, query, rates, refresh_row
from .program import Json, Program, using
from .server import Server
from .table import Row, Rows, Table, duration, per_second
from .throughput import machine_load, time_for_race, waiting
from .workflows import JSONATA, STEPS, document

# The binary of release 0.1.0.
RELEASED = os.environ.get("DANDORI_RELEASED")
COUNT_BY_JSONPATH = PASS | {
    "Parameters": {"order.$": "States.MathAdd($.order, 1)", "note.$": "$.note", "mark.$": "$.mark"}
}
COUNT_BY_JSONATA = JSONATA | {
    "Output": {
        "order": "{% $states.input.order + 1 %}",
        "note": "{% $states.input.note %}",
        "mark": "{% $states.input.mark %}",
    }
}
DEFAULT_CONCURRENCY = 8
LARGE_STATES = 100
INVENTORY_OBJECTS = 500_000


def aiming_at(target: float, row: Row) -> Row:
    """A row of `peers.py`, with the ratio that it should reach."""
    return [*row, f"{target:g}x"]


def since_release(work: str, seconds: Callable[[], float], show: Callable[[float], str]) -> Row:
    now = seconds()
    if not RELEASED:
        return [work, show(now), "0.1.0: needs `$DANDORI_RELEASED`", ""]
    with using(Path(RELEASED)):
        then = seconds()
    return [work, show(now), f"0.1.0: {show(then)}", f"{then / now:.1f}x"]


def node_calls() -> Rows:
    waited, polled = node_rows(DEFAULT_CONCURRENCY)
    yield aiming_at(2, waited)
    yield aiming_at(1.2, polled)


def tasks() -> Rows:
    work = "Three activities, waiting in one request"
    yield aiming_at(2, rates(work, our_tasks(waits=True), *on_restate("tasks")))


def steps() -> Rows:
    work = "Ten Pass states, waiting in one request"
    yield aiming_at(10, rates(work, our_steps(waits=True), *on_restate("chain_batched")))


def jsonata() -> Rows:
    def ten(state: Json) -> Outcome:
        with Server() as server:
            return time_for_race(waiting(machine_load(server, chain(*[state] * 10))))

    ours, against = ten(COUNT_BY_JSONATA), ten(COUNT_BY_JSONPATH)
    yield aiming_at(0.9, rates("Ten JSONata states", ours, "The same in JSONPath", against))


def large_payload() -> Rows:
    def one_state() -> float:
        machine = chain(*[STEPS["JSONPath `Parameters`"]] * LARGE_STATES)
        with Server() as server:
            return server.time(machine, document(250_000)) / LARGE_STATES

    work = "A state that changes one field of 250 KB"
    yield aiming_at(5, since_release(work, one_state, duration))


def inventory() -> Rows:
    day = reports.days("driving", INVENTORY_OBJECTS)[0]

    def one_item() -> float:
        source = reader(items.BUCKET, day.key, ManifestType="S3_INVENTORY")
        with items.near(day.folder) as server:
            return items.reading(server, source, day.objects) / day.objects

    work = "An inventory as a Map's items"
    yield aiming_at(5, since_release(work, one_item, lambda seconds: per_second(1 / seconds)))


def refresh() -> Rows:
    yield aiming_at(2, refresh_row("50M objects, Parquet", "driving", 50_000_000))
    yield aiming_at(1, refresh_row("5M, rows shuffled", "shuffled", 5_000_000))


def find() -> Rows:
    day = reports.days("driving", 50_000_000)[0]

    def nothing(program: Program) -> None:
        if json.loads(program.run("--json", "catalog", "find", "--glob", "*.none"))["objects"]:
            raise RuntimeError("find gave objects that do not match")

    work = "`find --glob` that matches nothing, 50M"
    yield aiming_at(1, query(work, best(nothing, [day]), day, "none", "chdb"))


TABLE = Table(
    ("Work", "Dandori", "Against", "Ratio", "Target"),
    [node_calls, tasks, steps, jsonata, large_payload, inventory, refresh, find],
)
