"""How a trivial start fares while another machine, query or client works the server hard."""

import json
import socket
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime

from . import reports
from .load import Load, outcome
from .machines import CALL, PASS, chain, distributed, inline
from .program import Json
from .server import Server
from .table import Row, Rows, Table, duration

SECONDS = 8
START_EVERY_MS = 10
# A server is killed past this, to spare the machine.
MOST_MEGABYTES = 3000
TRIVIAL = chain(PASS)


def beside(
    work: str, server: Server, begin: Callable[[], object], trivial: str, seconds: int = SECONDS
) -> Row:
    """Starts `trivial` at a steady pace while another thread runs `begin`."""
    probe = Load("start", server.address, trivial, {}, seconds=seconds, interval_ms=START_EVERY_MS)
    peak = 0
    with probe.running() as starts, ThreadPoolExecutor() as pool:
        neighbour = pool.submit(begin)
        while starts.poll() is None and peak < MOST_MEGABYTES:
            peak = server.megabytes("VmHWM")
            time.sleep(0.05)
        error = neighbour.exception() if neighbour.done() else None
        server.kill()
        done = outcome(starts)
    if error:
        raise error
    times = map(duration, (done.median, done.p99, done.slowest))
    memory = f"{peak:,} MB" + (", killed" if peak >= MOST_MEGABYTES else "")
    return [work, *times, f"{done.failed} of {done.jobs}", memory]


def beside_starts(work: str, server: Server, definition: Json, data: Json, count: int = 1) -> Row:
    machine = server.create(definition)
    starts = Load("start", server.address, machine, data, clients=count, count=count)
    return beside(work, server, starts.run, server.create(TRIVIAL))


def nothing() -> Rows:
    with Server() as server:
        yield beside("Nothing", server, lambda: None, server.create(TRIVIAL))


def heavy_turns() -> Rows:
    steps = [PASS | {"Parameters": {"items.$": "$.items", "step": n}} for n in range(100)]
    items = [{"id": n, "key": f"videos/{n:06}.mp4", "size": n * 7} for n in range(5000)]
    with Server() as server:
        machine = server.create(chain({"Type": "Wait", "TimestampPath": "$.at"}, *steps))
        due = int(time.time()) + 4
        data = {"at": datetime.fromtimestamp(due, UTC).isoformat(), "items": items}
        Load("start", server.address, machine, data, clients=8, count=200).run()
        time.sleep(max(0, due - time.time()))
        work = "200 executions that wake at once and rebuild 250 KB 100 times"
        yield beside(work, server, lambda: None, server.create(TRIVIAL))


def nested_calls(shared: Json, **fields: Json) -> Json:
    """A Distributed Map whose children each call the function for all of their `parts` at once."""
    each_part = {"Type": "Map", "ItemsPath": "$.parts", "ItemProcessor": chain(CALL, prefix="P")}
    selector = {"parts.$": "$.parts", "n.$": "$$.Map.Item.Value"} | shared
    if shared:
        each_part["ItemSelector"] = shared
    return distributed(each_part, "STANDARD", ItemsPath="$.items", ItemSelector=selector, **fields)


def large_calls() -> Rows:
    definition = nested_calls({"config.$": "$.config"}, MaxConcurrency=10_000)
    data = {"items": list(range(10_000)), "parts": list(range(40)), "config": "x" * 100_000}
    with Server(function="time.sleep(10)") as server:
        work = "A Map Run of 10,000 x 40 slow calls of 100 KB"
        yield beside_starts(work, server, definition, data)


def slow_calls() -> Rows:
    data = {"items": list(range(2000)), "parts": list(range(40))}
    with Server(function="time.sleep(1)") as server:
        work = "A Map Run of 2,000 x 40 calls of one second"
        yield beside_starts(work, server, nested_calls({}), data)


def inline_maps() -> Rows:
    definition = inline(CALL, MaxConcurrency=1, ResultPath=None)
    with Server("--limits", "relaxed", function="return str(event).zfill(3000)") as server:
        work = "Eight inline Maps of 4,000 calls with 3 KB results"
        yield beside_starts(work, server, definition, list(range(4000)), count=8)


def slow_path() -> Rows:
    slow = PASS | {"InputPath": "$.ids[?($.text =~ /.*error.*/)]"}
    definition = chain({"Type": "Wait", "Seconds": 1}, slow)
    with Server() as server:
        work = "A JSONPath filter that searches 120 KB 30,000 times"
        yield beside_starts(work, server, definition, {"ids": [0] * 30_000, "text": "ab" * 60_000})


def clone_only_execution(server: Server, copies: int, *tables: str) -> None:
    """Starting them would take minutes, so the rows are copied while the server is down. Each copy
    is a millisecond older than the last, and has its rows in `tables` too."""
    server.kill()
    changed = {
        column: f"{column} - copy" for column in ("number", "execution", "started", "listed")
    }
    changed["name"] = "'copy-' || copy"
    with closing(sqlite3.connect(server.folder / "data/workflows.sqlite")) as store, store:
        for table in ("executions", *tables):
            columns = [column[1] for column in store.execute(f"PRAGMA table_info({table})")]
            store.execute(f"""
                WITH RECURSIVE copies(copy) AS
                    (SELECT {copies} UNION ALL SELECT copy - 1 FROM copies WHERE copy > 1)
                INSERT INTO {table}
                SELECT {", ".join(changed.get(it, it) for it in columns)} FROM copies, {table}""")
    server.start()


def big_delete() -> Rows:
    with Server() as server:
        old, trivial = server.create(TRIVIAL), server.create(TRIVIAL)
        server.execute(old, {})
        clone_only_execution(server, 1_000_000)
        delete = server.request("DeleteStateMachine", stateMachineArn=old)
        yield beside("Deleting a machine with 1M executions", server, delete, trivial)


def big_search() -> Rows:
    order = {"customer": "Ada Lovelace", "items": [{"sku": f"A-{n}", "count": n} for n in range(5)]}
    with Server() as server:
        orders, trivial = server.create(TRIVIAL), server.create(TRIVIAL)
        server.execute(orders, order | {"order": 1234})
        clone_only_execution(server, 1_000_000)
        server.execute(orders, order | {"order": 4711})
        seconds: list[float] = []

        def keep_searching() -> None:
            while True:
                began, found, cursor = time.monotonic(), [], ""
                while cursor is not None:
                    page = json.loads(server.page(f"/api/v1/executions?search=4711{cursor}")())
                    found += page["executions"]
                    cursor = page["next"] and f"&cursor={page['next']}"
                assert len(found) == 1
                seconds.append(time.monotonic() - began)

        _, *figures = beside("", server, keep_searching, trivial)
        yield [f"Searches of 1M executions, the slowest in {duration(max(seconds))}", *figures]


def big_redrive() -> Rows:
    fails_once = PASS | {"Parameters": {"redriven.$": "$$.Execution.RedriveTime"}}
    with Server(function="return event") as server:
        broken, trivial = server.create(chain(fails_once, CALL)), server.create(TRIVIAL)
        server.begin(broken, {})
        clone_only_execution(server, 100_000 - 1, "frames", "history")
        path, request = "/api/v1/executions/redrive", {"filter": {"machine": broken}}
        counted = json.loads(server.page(path, request)())
        assert counted["count"] == 100_000
        seconds: list[float] = []

        def redrive() -> None:
            began = time.monotonic()
            done = json.loads(server.page(path, request | {"as_of": counted["as_of"]})())
            assert done["count"] == 100_000
            seconds.append(time.monotonic() - began)

        _, *figures = beside("", server, redrive, trivial, seconds=30)
        took = f"in {duration(seconds[0])}" if seconds else "in over 30 s"
        yield [f"Redriving 100,000 executions by a filter, {took}, and their calls", *figures]


def slow_jsonata() -> Rows:
    def evaluating(expression: str) -> Json:
        return chain(PASS | {"QueryLanguage": "JSONata", "Output": f"{{% {expression} %}}"})

    with Server() as server:
        slow = server.create(evaluating("$count($match($states.input, /a.*b|a/))"))
        starts = Load("start", server.address, slow, "a" * 250_000, clients=8)
        work = "Eight clients that keep starting endless JSONata, beside a start of `1 + 1`"
        yield beside(work, server, starts.run, server.create(evaluating("1 + 1")))


def sql_cube() -> Rows:
    columns = "key, size, storage_class, source, e_tag, version_id, is_latest, is_delete_marker"
    columns += ", last_modified_date, intelligent_tiering_access_tier, size + 1, size + 2"
    query = f"SELECT count(*) FROM (SELECT count(*) FROM objects GROUP BY CUBE({columns}))"
    with Server() as server:
        reports.days("driving", 300_000)[0].refresh(server)

        def keep_asking() -> None:
            while True:
                try:
                    server.page("/api/v1/catalog/sql", {"query": query})()
                except RuntimeError as refusal:
                    assert "sql_memory" in str(refusal), refusal

        work = "SQL that groups 300,000 objects by a `CUBE` of 12 columns"
        yield beside(work, server, keep_asking, server.create(TRIVIAL))


def unread_histories() -> Rows:
    steps = [PASS | {"Parameters": {"text.$": "$.text", "step": n}} for n in range(40)]
    with Server() as server, ExitStack() as clients:
        done = server.execute(server.create(chain(*steps)), {"text": "x" * 250_000})
        body = json.dumps({"executionArn": done["executionArn"], "maxResults": 1000})
        request = (
            "POST / HTTP/1.1\r\nHost: localhost\r\n"
            "X-Amz-Target: AWSStepFunctions.GetExecutionHistory\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}"
        )

        def ask_and_never_read() -> None:
            for _ in range(150):
                client = clients.enter_context(socket.create_connection(("127.0.0.1", server.port)))
                client.sendall(request.encode())

        work = "150 clients that ask for 17 MB of history at once and never read it"
        yield beside(work, server, ask_and_never_read, server.create(TRIVIAL))


TABLE = Table(
    ("Beside", "Median", "p99", "Slowest", "Failed", "Most memory"),
    [
        nothing,
        heavy_turns,
        large_calls,
        slow_calls,
        inline_maps,
        slow_path,
        big_delete,
        big_search,
        big_redrive,
        slow_jsonata,
        sql_cube,
        unread_histories,
    ],
)
