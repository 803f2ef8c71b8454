"""Functions on workers: how a Map speeds up with their number, and what each call costs."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime

from .load import Load
from .machines import CALL, ECHO, chain, inline
from .server import Server
from .table import Rows, Table, duration, seconds
from .throughput import closed_loop, waiting

# The calls divide evenly among the slots of one worker and of four.
SLOTS = 10
CALLS = 200
# The calls of one execution, over which the cost of starting it is spread.
CHAIN = 20


def server_for_workers(function: str) -> Server:
    return Server(function=function, slots=SLOTS, only_on_workers=True)


@contextmanager
def workers(server: Server, count: int) -> Iterator[list[subprocess.Popen[bytes]]]:
    """So many workers, once they have all joined."""
    with ExitStack() as stack:
        processes = []
        for _ in range(count):
            processes.append(stack.enter_context(server.spawn("worker", "--function", "f")))
            stack.callback(processes[-1].kill)
        while len(function(server)["workers"]) != count:
            if any(process.poll() is not None for process in processes):
                raise RuntimeError((server.folder / "log").read_text())
            time.sleep(0.01)
        yield processes


def function(server: Server) -> dict[str, list[dict[str, int]]]:
    [only] = json.loads(server.fetch("GET", "/api/v1/workers"))["functions"]
    return dict(only)


def map_seconds(count: int) -> float:
    with server_for_workers("time.sleep(1)") as server, workers(server, count):
        machine = server.create(inline(CALL))
        # The workers share this machine's cores, which starting their processes would measure.
        server.execute(machine, [0] * SLOTS * count)
        return seconds(lambda: server.execute(machine, [0] * CALLS))


def scaling() -> Rows:
    one, four = map_seconds(1), map_seconds(4)
    yield [f"A Map of {CALLS} one-second calls, on one worker", duration(one)]
    yield ["The same on four workers", f"{duration(four)}, or {four / one:.2f} of that"]


def death() -> Rows:
    caught = CALL | {"Catch": [{"ErrorEquals": ["Lambda.SdkClientException"], "Next": "Lost"}]}
    definition = inline(caught)
    lost = {"Type": "Pass", "Parameters": {"lost.$": "$$.State.EnteredTime"}, "End": True}
    definition["States"]["S0"]["ItemProcessor"]["States"]["Lost"] = lost
    with server_for_workers("time.sleep(1)") as server, workers(server, 4) as processes:
        execution = server.begin(server.create(definition), [0] * CALLS)
        time.sleep(2.5)
        killed = time.time()
        processes[0].kill()
        results = json.loads(server.finish(execution)["output"])
    times = [datetime.fromisoformat(it["lost"]).timestamp() for it in results if it]
    delay = duration(max(times) - killed)
    yield ["The same, with one worker killed", f"{len(times)} calls fail, within {delay}"]


def seconds_per_call(server: Server) -> float:
    load = Load("execute", server.address, server.create(chain(*[CALL] * CHAIN)))
    return waiting(closed_loop(load, clients=1)).timed(warm_up=1, seconds=3).median / CHAIN


def latency() -> Rows:
    with Server(function=ECHO) as server:
        here = seconds_per_call(server)
    with server_for_workers(ECHO) as server, workers(server, 1):
        there = seconds_per_call(server)
    yield ["A call that does nothing, on the server, median", duration(here)]
    yield ["The same on a worker", f"{duration(there)}, or {duration(there - here)} more"]


TABLE = Table(("Work", "Result"), [scaling, death, latency])
