"""The standard workloads, which rivals run too, and Dandori's speed at them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from .load import Load, Outcome
from .machines import CALL, ECHO, PASS, chain, distributed_state
from .program import Json
from .rivals.processes import recent_node
from .server import Server
from .table import Rows, Table, duration, per_second

MARK = "payload-intact"
# About 200 bytes.
PAYLOAD = {"order": 12345, "note": "x" * 150, "mark": MARK}
CLIENTS = 64
CHILDREN = 10_000


def closed_loop(load: Load, clients: int = CLIENTS) -> Load:
    """Each client runs one workflow after another, and checks its result."""
    return replace(load, input=PAYLOAD, expected=MARK, clients=clients)


def waiting(load: Load) -> Load:
    """The same workflows, each started and waited for in one request, where AWS's API polls."""
    return replace(load, mode="wait")


def time_for_race(load: Load) -> Outcome:
    return load.timed(warm_up=5, seconds=10)


def fan_out(load: Load) -> Outcome:
    """One workflow of many children, after a small one to warm up."""

    def run(children: int) -> Outcome:
        return replace(load, input={"items": [0] * children}, expected=str(children), count=1).run()

    run(100)
    return run(CHILDREN)


def machine_load(server: Server, definition: Json, clients: int = CLIENTS) -> Load:
    return closed_loop(Load("execute", server.address, server.create(definition)), clients)


def chain_load(server: Server, clients: int = CLIENTS) -> Load:
    return machine_load(server, chain(*[PASS] * 10), clients)


@contextmanager
def tasks_load(server: Server) -> Iterator[Load]:
    """Three activity tasks, whose workers run until the end of the block."""
    activity = server.call("CreateActivity", name="echo")["activityArn"]
    machine = server.create(chain(*[{"Type": "Task", "Resource": activity}] * 3))
    with Load("work", server.address, activity, clients=CLIENTS).running():
        yield closed_loop(Load("execute", server.address, machine))


@contextmanager
def node_calls_load(slots: int) -> Iterator[Load]:
    """Three calls of a Node handler, on a server that runs until the end of the block."""
    config = f'[functions.f]\nruntime = "node"\nhandler = "f.handler"\nconcurrency = {slots}\n'
    config += f'command = ["{recent_node()}"]\n'
    with Server(config=config) as server:
        (server.folder / "f.js").write_text("exports.handler = async (event) => event;\n")
        yield closed_loop(Load("execute", server.address, server.create(chain(*[CALL] * 3))))


def fanout_load(server: Server) -> Load:
    each = distributed_state(PASS, "STANDARD", ItemsPath="$.items", MaxConcurrency=1000)
    count = PASS | {"Parameters": {"done.$": "States.ArrayLength($)"}}
    return Load("execute", server.address, server.create(chain(each, count)))


def rate_row(work: str, load: Load) -> list[str]:
    done = load.timed(warm_up=2, seconds=6)
    return [work, per_second(done.rate), duration(done.median), duration(done.p99)]


def steps() -> Rows:
    with Server() as server:
        yield rate_row("Ten Pass states", chain_load(server))


def tasks() -> Rows:
    with Server() as server, tasks_load(server) as load:
        yield rate_row("Three activity tasks", load)


def functions() -> Rows:
    with Server(function=ECHO) as server:
        load = Load("execute", server.address, server.create(chain(*[CALL] * 3)))
        yield rate_row("Three calls of a Python function", closed_loop(load))


def fanout() -> Rows:
    with Server() as server:
        load = fanout_load(server)
        times = sorted(fan_out(load).seconds for _ in range(5))
        yield ["10,000 Standard children", per_second(CHILDREN / times[2]), duration(times[2]), ""]


TABLE = Table(("Work", "Rate", "Median", "p99"), [steps, tasks, functions, fanout])
