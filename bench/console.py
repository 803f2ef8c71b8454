"""The console's pages, with 10,000 datasets, a folder of 1M subfolders, 1M executions of 300
workflows, and long workflows."""

import gzip
import hashlib
import json
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from .machines import PASS, chain, distributed
from .program import Json
from .server import Server
from .table import Rows, Table, duration, median, seconds

DAYS = 14
PAGES = (
    "/datasets",
    "/datasets?search=0042&sort=objects",
    "/dataset?name=wide",
    "/folders?prefix=wide/",
    "/folders?prefix=wide/0999999/",
    "/changes",
    "/cost",
    "/fit?datasets=wide&capacity=1PB",
    "/checks",
)
FRONT_PAGES = ("/", "/?failing=true&period=7d&more=true")
WORKFLOWS = 300


def write_report(folder: Path, day: int) -> Path:
    """One day's CSV inventory report. Only the last has the wide folder."""
    keys = [f"set-{number:05}/file" for number in range(10_000)]
    keys += [f"wide/{number:07}/file" for number in range(1_000_000 if day == DAYS - 1 else 1)]
    rows = "".join(f'"big","{key}","{1000 + day + row}"\n' for row, key in enumerate(keys))
    data = gzip.compress(rows.encode(), 1)
    (folder / f"{day}.csv.gz").write_bytes(data)
    file = {"key": f"{day}.csv.gz", "size": len(data), "MD5checksum": hashlib.md5(data).hexdigest()}
    manifest = {
        "sourceBucket": "big",
        "destinationBucket": "arn:aws:s3:::reports",
        "version": "2016-11-30",
        "creationTimestamp": str(int(time.time() - (DAYS - day) * 86_400) * 1000),
        "fileFormat": "CSV",
        "fileSchema": "Bucket, Key, Size",
        "files": [file],
    }
    path = folder / str(day) / "manifest.json"
    path.parent.mkdir()
    path.write_text(json.dumps(manifest))
    return path.relative_to(folder)


def run_workflows(server: Server, executions: int = 1_000_000) -> None:
    """A bad day: a tenth of the workflows always fail, and a tenth wait for a task token."""

    def start(pattern: str, **parameters: Json) -> Json:
        resource = f"arn:aws:states:::states:startExecution{pattern}"
        return {"Type": "Task", "Resource": resource, "Parameters": parameters, "OutputPath": None}

    first = server.create(chain(PASS))
    fails = {"StartAt": "Charge", "States": {"Charge": {"Type": "Fail", "Error": "Declined"}}}
    waits = chain(start(".waitForTaskToken", StateMachineArn=first, Input={"t.$": "$$.Task.Token"}))
    definitions = [fails, waits, *[chain(PASS)] * 8]
    prefix = first.rstrip("0123456789")
    numbers = [
        int(server.create(definitions[n % 10]).removeprefix(prefix)) for n in range(WORKFLOWS)
    ]
    by_number = start("", **{"StateMachineArn.$": f"States.Format('{prefix}{{}}', $)"})
    starter = server.create(distributed(by_number, ResultPath=None, MaxConcurrency=500))
    for done in range(0, executions, 50_000):
        server.execute(starter, [numbers[n % WORKFLOWS] for n in range(done, done + 50_000)])


def timed(server: Server, paths: Sequence[str]) -> Rows:
    for path in paths:
        get = server.page(path)
        yield [f"`{path}`", duration(seconds(get)), duration(median(get))]


def pages() -> Rows:
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(config=f"[buckets]\nreports = {json.dumps(folder)}") as server,
    ):
        for day in range(DAYS):
            request = {"location": f"s3://reports/{write_report(Path(folder), day)}"}
            server.page("/api/v1/catalog/refresh", request)()
        yield from timed(server, PAGES)
        run_workflows(server)
        yield from timed(server, FRONT_PAGES)


def workflow_pages() -> Rows:
    echo = {"StartAt": "Echo", "States": {"Echo": {"Type": "Pass", "End": True}}}
    spread = echo | {"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "EXPRESS"}}
    step = {"Type": "Pass", "Result": {"a": 1}}
    states = {f"S{number}": step | {"Next": f"S{number + 1}"} for number in range(1_000)}
    with Server() as server:

        def run_map(processor: Json, items: int) -> str:
            each = {"Type": "Map", "ItemProcessor": processor, "ResultPath": None, "End": True}
            machine = server.create({"StartAt": "Each", "States": {"Each": each}})
            return str(server.execute(machine, list(range(items)))["executionArn"])

        inline = f"/execution?arn={run_map(echo, 6_000)}"
        [run] = server.call("ListMapRuns", executionArn=run_map(spread, 20_000))["mapRuns"]
        long = server.create({"StartAt": "S0", "States": states | {"S1000": {"Type": "Succeed"}}})
        for name, path in {
            "An execution of 24,000 events": inline,
            "A search among its 6,000 items": f"{inline}&state=Echo&find=4711",
            "A Map Run of 20,000 children": f"/map-run?arn={run['mapRunArn']}",
            "A workflow of 1,000 states": f"/workflow?arn={long}",
            "The editor, with its 7,000 lines": f"/editor?arn={long}",
        }.items():
            get = server.page(path)
            yield [name, duration(seconds(get)), duration(median(get))]


TABLE = Table(("Page", "The first time", "Afterwards"), [pages, workflow_pages])
