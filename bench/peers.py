"""Dandori and its fastest peer on the same work, back to back."""

import json
import subprocess
import sys
import time
from collections.abc import Callable

from . import reports
from .database import postgres, url
from .load import Outcome
from .machines import PASS, chain
from .program import ROOT, Program
from .rivals import dbos, restate
from .server import Server
from .table import Row, Rows, Table, duration, per_second
from .throughput import (
    CLIENTS,
    chain_load,
    fan_out,
    fanout_load,
    node_calls_load,
    tasks_load,
    time_for_race,
    waiting,
)

COLUMNS = ("Work", "Dandori", "Peer", "Ratio")
RUNS = 3
# Objects and bytes for each dataset and storage class.
BY_DATASET = """
    SELECT substr_index(key, '/', 2) AS dataset, storage_class, count(*) AS n, sum(size) AS bytes
    FROM objects GROUP BY 1, 2"""


def rates(work: str, ours: Outcome, peer: str, theirs: Outcome) -> Row:
    ratio = ours.rate / theirs.rate
    return [work, per_second(ours.rate), f"{peer}: {per_second(theirs.rate)}", f"{ratio:.1f}x"]


def costs(
    work: str, ours: float, peer: str, theirs: float, show: Callable[[float], str] = duration
) -> Row:
    return [work, show(ours), f"{peer}: {show(theirs)}", f"{theirs / ours:.1f}x"]


def on_restate(workload: str, clients: int = CLIENTS) -> tuple[str, Outcome]:
    return f"Restate `{workload}`", Outcome(**restate.measure(workload, clients))


def our_steps(*flags: str, clients: int = CLIENTS, waits: bool = False) -> Outcome:
    with Server(*flags) as server:
        load = chain_load(server, clients)
        return time_for_race(waiting(load) if waits else load)


def our_tasks(*flags: str, waits: bool = False) -> Outcome:
    with Server(*flags) as server, tasks_load(server) as load:
        return time_for_race(waiting(load) if waits else load)


def steps() -> Rows:
    yield rates("Ten Pass states, polling", our_steps(), *on_restate("chain_batched"))


def latency() -> Rows:
    works = {"chain": "Ten Pass states, one client, median", "chain_batched": "The same"}
    for workload, work in works.items():
        ours, (peer, theirs) = our_steps(clients=1), on_restate(workload, clients=1)
        yield costs(work, ours.median, peer, theirs.median)


def tasks() -> Rows:
    yield rates("Three activities, polling", our_tasks(), *on_restate("tasks"))
    yield rates("The same", our_tasks(), *on_restate("tasks_queued"))


def on_restate_node() -> tuple[str, Outcome]:
    return "Restate `tasks`, Node", Outcome(**restate.measure("tasks", CLIENTS, sdk="node"))


def node_rows(slots: int) -> list[Row]:
    """Waiting in one request, and then polling."""
    theirs = on_restate_node()
    with node_calls_load(slots) as load:
        waited, polled = time_for_race(waiting(load)), time_for_race(load)
    work = f"Three Node calls, `concurrency = {slots}`, waiting in one request"
    return [rates(work, waited, *theirs), rates("The same, polling", polled, *theirs)]


def node_calls() -> Rows:
    """Restate has all its clients' steps under way at once. The target is for the default, 8."""
    yield from node_rows(CLIENTS)


def fanout() -> Rows:
    with Server() as server:
        ours = fan_out(fanout_load(server))
    peer, theirs = on_restate("fanout")
    yield costs("10,000 Standard children", ours.seconds, peer, theirs.seconds)


def cold() -> Rows:
    with Server() as server:
        server.execute(server.create(chain(PASS)), {})
        time.sleep(5)
        start, memory = server.start_seconds, server.megabytes()
    theirs = restate.measure("cold")
    yield costs("Start to first answer", start, "Restate", theirs["start_seconds"])
    yield costs("Idle memory", memory, "Restate", theirs["megabytes"], "{:.0f} MB".format)


def steps_on_postgres() -> Rows:
    with postgres() as port:
        ours = our_steps("--database", url(port))
    yield rates("Ten Pass states, 64 clients", ours, "DBOS `chain`", dbos.measure("chain"))


def tasks_on_postgres() -> Rows:
    with postgres() as port:
        ours = our_tasks("--database", url(port))
    yield rates("Three activity tasks, 64 clients", ours, "DBOS `tasks`", dbos.measure("tasks"))


def best(
    work: Callable[[Program], object], before: list[reports.Day] | None = None
) -> tuple[float, int]:
    """The least time, and that run's memory, each on a new catalog of the days `before`."""

    def once() -> tuple[float, int]:
        with Program() as program:
            for day in before or []:
                day.refresh(program)
            return program.measure(work)

    return min(once() for _ in range(RUNS))


def query(
    work: str, ours: tuple[float, int], day: reports.Day, question: str, *engines: str
) -> Row:
    """Beside the fastest run of any of these engines."""
    runs: list[tuple[float, int, str]] = []
    for engine in engines * RUNS:
        command = [sys.executable, "-m", "bench.engines", engine, question, str(day.folder)]
        taken, megabytes = json.loads(subprocess.check_output(command, cwd=ROOT))
        runs.append((taken, megabytes, engine))
    taken, megabytes, engine = min(runs)
    return [
        work,
        f"{duration(ours[0])}, {ours[1]:,} MB",
        f"{engine}: {duration(taken)}, {megabytes:,} MB",
        f"{taken / ours[0]:.1f}x",
    ]


def refresh_row(work: str, kind: str, objects: int) -> Row:
    day = reports.days(kind, objects)[0]
    return query(f"Refresh, {work}", best(day.refresh), day, "folders", "chdb", "duckdb")


def refresh() -> Rows:
    for work, kind, objects in (
        ("10M, CSV", "csv", 10_000_000),
        ("5M in one folder", "flat", 5_000_000),
        ("5M with hashed prefixes", "hashed", 5_000_000),
        ("5M in 6M folders", "deep", 5_000_000),
    ):
        yield refresh_row(work, kind, objects)


def diff() -> Rows:
    days = reports.days("driving", 50_000_000)
    ours = best(lambda program: program.run("catalog", "diff", "--by", "object"), days)
    yield query("Diff of two days by object, 50M", ours, days[0], "changes", "chdb")


def sql() -> Rows:
    day = reports.days("driving", 50_000_000)[0]

    def by_dataset(program: Program) -> None:
        rows = json.loads(program.run("--json", "catalog", "sql", BY_DATASET))["rows"]
        if sum(row["bytes"] for row in rows) != day.bytes:
            raise RuntimeError("SQL gave a wrong total")

    yield query("SQL by dataset and class, 50M", best(by_dataset, [day]), day, "datasets", "duckdb")


TABLE = Table(COLUMNS, [steps, latency, tasks, node_calls, fanout, cold, refresh, diff, sql])
POSTGRES = Table(COLUMNS, [steps_on_postgres, tasks_on_postgres])
