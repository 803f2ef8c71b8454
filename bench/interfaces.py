"""The same requests through AWS's API, unsigned and signed, REST, a command and the console."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .machines import PASS, chain, fill, inline
from .program import Json
from .server import Server
from .table import Rows, Table, count, duration, median

EVENTS_PER_ITEM = 4
RUNNING = {"Type": "Wait", "Seconds": 86_400}


@dataclass(frozen=True)
class Ask:
    work: str
    operation: str
    parameters: Json
    route: str
    command: str
    page: str = ""
    body: Json = None


def compare(server: Server, asks: list[Ask]) -> Rows:
    def through_api(ask: Ask) -> float:
        return median(server.request(ask.operation, **ask.parameters))

    def others(ask: Ask) -> Iterator[Callable[[], bytes]]:
        yield server.page(f"/api/v1/{ask.route}", ask.body)
        yield lambda: server.run("--json", "executions", *ask.command.split())
        if ask.page:
            yield server.page(ask.page)

    unsigned = [through_api(ask) for ask in asks]
    server.restart(keyed=True)
    for ask, first in zip(asks, unsigned, strict=True):
        cells = [duration(it) for it in (first, through_api(ask), *map(median, others(ask)))]
        yield [ask.work, *cells, *[""] * (not ask.page)]
    server.restart()


def executions() -> Rows:
    with Server() as server:
        machine, stored = server.create(chain(RUNNING)), 0
        named, arn = {"stateMachineArn": machine}, server.begin(machine, {})
        for total in (1000, 1_000_000):
            fill(server, machine, total - stored)
            stored, among = total, f"among {count(total)}"
            yield from compare(
                server,
                [
                    Ask(
                        f"Start one {among}",
                        "StartExecution",
                        named,
                        f"machines/{machine}/executions",
                        f"start {machine}",
                        body={},
                    ),
                    Ask(
                        f"Describe one {among}",
                        "DescribeExecution",
                        {"executionArn": arn},
                        f"executions/{arn}",
                        f"show {arn}",
                        f"/execution?arn={arn}",
                    ),
                    Ask(
                        f"List a page {among}",
                        "ListExecutions",
                        named,
                        f"executions?machine={machine}",
                        f"list {machine}",
                        "/executions",
                    ),
                    Ask(
                        f"Find the failed {among}",
                        "ListExecutions",
                        named | {"statusFilter": "FAILED"},
                        f"executions?machine={machine}&status=FAILED",
                        f"list {machine} --status failed",
                        "/executions?status=FAILED",
                    ),
                ],
            )


def histories() -> Rows:
    """The API and REST give the last 1,000 events; the command and the console read all."""

    def ask(events: int) -> Ask:
        items = [0] * (events // EVENTS_PER_ITEM - 2)
        arn = server.execute(server.create(inline(PASS)), items)["executionArn"]
        return Ask(
            f"A history of {count(events)} events",
            "GetExecutionHistory",
            {"executionArn": arn, "reverseOrder": True, "maxResults": 1000},
            f"executions/{arn}/history?reverse=true&limit=1000",
            f"show {arn} --history",
            f"/execution?arn={arn}",
        )

    with Server() as server:
        yield from compare(server, [ask(events) for events in (20, 2500, 25_000)])


def payload() -> Rows:
    with Server() as server:
        machine, data = server.create(chain(PASS)), [{"id": n} for n in range(18_000)]
        (server.folder / "input.json").write_text(json.dumps(data))
        parameters = {"stateMachineArn": machine, "input": json.dumps(data)}
        route, command = f"machines/{machine}/executions", f"start {machine} --input @input.json"
        ask = Ask(
            "Start with 250 KB", "StartExecution", parameters, route, command, "", {"input": data}
        )
        yield from compare(server, [ask])


TABLE = Table(
    ("Work", "API", "API, signed", "REST", "Command", "Console"), [executions, histories, payload]
)
