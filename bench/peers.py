"""Dandori and its fastest peer on the same work, back to back."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from . import reports
from .machines import PASS, chain
from .program import SHARED, Json, Program
from .server import Server
from .table import Row, Rows, Table, duration, figure

COLUMNS = ("Work", "Dandori", "Peer", "Ratio")
ENGINES = "chdb,duckdb"
RUNS = 3
# Objects and bytes for each dataset and storage class.
BY_DATASET = """
    SELECT substr_index(key, '/', 2) AS dataset, storage_class, count(*) AS n, sum(size) AS bytes
    FROM objects GROUP BY 1, 2"""


@dataclass(frozen=True)
class Measure:
    field: str
    show: Callable[[float], str]

    def row(self, work: str, ours: Json, peer: str, theirs: Json) -> Row:
        if not theirs:
            return [work, self.show(ours[self.field]), "", ""]
        own, other = ours[self.field], theirs[self.field]
        ratio = own / other if self is RATE else other / own
        return [work, self.show(own), f"{peer}: {self.show(other)}", f"{ratio:.1f}x"]


RATE = Measure("per_s", lambda rate: f"{figure(rate)} a second")
LATENCY = Measure("p50_ms", lambda ms: duration(ms / 1000))
WALL = Measure("wall_s", duration)
START = Measure("first_answer_ms", LATENCY.show)
MEMORY = Measure("engine_rss_mb", lambda megabytes: f"{megabytes:.0f} MB")


def tool(script: str, *args: str) -> list[Json]:
    """What a measuring script reports; nothing if it fails, as it does when a peer is missing."""
    done = subprocess.run([sys.executable, SHARED / script, *args], stdout=subprocess.PIPE)
    print(done.stdout.decode(), end="", file=sys.stderr)
    return [json.loads(line) for line in done.stdout.splitlines() if done.returncode == 0]


def load(*args: str) -> Json:
    return next(iter(tool("peers/workflows/bench.py", *args)), {})


def race(work: str, measure: Measure, ours: str, theirs: str, peer: str = "Restate") -> Row:
    flags = ["--database", os.environ["DANDORI_DATABASE"]] if peer == "DBOS" else []
    with Server(*flags) as server:
        result = load(server.url, *ours.split(), "--pid", str(server.process.pid))
    if not result or result["failed"]:
        raise RuntimeError(f"{work}: the load generator failed")
    label = f"{peer} `{theirs.split()[0]}`"
    return measure.row(work, result, label, load(peer.lower(), *theirs.split()))


def steps() -> Rows:
    yield race("Ten Pass states, 64 clients", RATE, "chain", "chain_batched")
    yield race("Ten Pass states, one client, median", LATENCY, "chain -c 1", "chain -c 1")
    yield race("The same", LATENCY, "chain -c 1", "chain_batched -c 1")


def tasks() -> Rows:
    yield race("Three activity tasks, 64 clients", RATE, "tasks", "tasks")
    yield race("The same", RATE, "tasks", "tasks_queued")


def fanout() -> Rows:
    yield race("10,000 Standard children", WALL, "fanout", "fanout")


def cold() -> Rows:
    with Server() as server:
        server.execute(server.create(chain(PASS)), {})
        time.sleep(5)
        ours = {START.field: 1000 * server.start_seconds, MEMORY.field: server.megabytes()}
    theirs = load("restate", "cold")
    yield START.row("Start to first answer", ours, "Restate", theirs)
    yield MEMORY.row("Idle memory", ours, "Restate", theirs)


def postgres() -> Rows:
    yield race("Ten Pass states, 64 clients", RATE, "chain", "chain", "DBOS")
    yield race("Three activity tasks, 64 clients", RATE, "tasks", "tasks", "DBOS")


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


def query(work: str, ours: tuple[float, int], day: reports.Day, name: str, engines: str) -> Row:
    options = ["--queries", name, "--engines", engines, "--repeat", str(RUNS)]
    runs = tool("inventory/baseline.py", "time", str(day.folder), *options)
    cells = [work, f"{duration(ours[0])}, {ours[1]:,} MB", "", ""]
    if peer := min((r for r in runs if "seconds" in r), key=lambda r: r["seconds"], default=None):
        cells[2] = f"{peer['engine']}: {duration(peer['seconds'])}, {peer['peak_rss_mb']:,} MB"
        cells[3] = f"{peer['seconds'] / ours[0]:.1f}x"
    return cells


def refresh() -> Rows:
    for work, kind, objects in (
        ("50M objects, Parquet", "driving", 50_000_000),
        ("10M, CSV", "csv", 10_000_000),
        ("5M in one folder", "flat", 5_000_000),
        ("5M with hashed prefixes", "hashed", 5_000_000),
        ("5M in 6M folders", "deep", 5_000_000),
        ("5M, rows shuffled", "shuffled", 5_000_000),
    ):
        day = reports.days(kind, objects)[0]
        yield query(f"Refresh, {work}", best(day.refresh), day, "q2", ENGINES)


def diff() -> Rows:
    days = reports.days("driving", 50_000_000)
    ours = best(lambda program: program.run("catalog", "diff", "--by", "object"), days)
    yield query("Diff of two days by object, 50M", ours, days[0], "q4", "chdb")


def sql() -> Rows:
    day = reports.days("driving", 50_000_000)[0]

    def by_dataset(program: Program) -> None:
        rows = json.loads(program.run("--json", "catalog", "sql", BY_DATASET))["rows"]
        if sum(row["bytes"] for row in rows) != day.bytes:
            raise RuntimeError("SQL gave a wrong total")

    yield query("SQL by dataset and class, 50M", best(by_dataset, [day]), day, "q1", "duckdb")


TABLE = Table(COLUMNS, [steps, tasks, fanout, cold, refresh, diff, sql])
POSTGRES = Table(COLUMNS, [postgres])
