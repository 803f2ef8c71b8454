"""Builds and drives the load generator in `loadgen/`."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from .program import TOOLS, Json
from .server import free_port

SOURCES = Path(__file__).parent / "loadgen/src"
ENDLESS = 10**9


@cache
def loadgen() -> Path:
    binary = TOOLS / "loadgen"
    changed = max(source.stat().st_mtime for source in SOURCES.iterdir())
    if not binary.exists() or binary.stat().st_mtime < changed:
        TOOLS.mkdir(parents=True, exist_ok=True)
        command = ["rustc", "--edition=2024", "-O", "-o", str(binary), str(SOURCES / "main.rs")]
        subprocess.run(command, check=True)
    return binary


@dataclass(frozen=True)
class Outcome:
    """Times are in seconds."""

    jobs: int
    failed: int
    seconds: float
    median: float
    p99: float
    slowest: float
    error: str

    @property
    def rate(self) -> float:
        return self.jobs / self.seconds


@dataclass(frozen=True)
class Load:
    """`loadgen/src/jobs.rs`, `run.rs` and `sign.rs` explain the fields."""

    mode: Literal["start", "execute", "wait", "work", "post"]
    address: str
    target: str
    input: Json = None
    expected: str = ""
    clients: int = 1
    seconds: int = ENDLESS
    count: int = ENDLESS
    interval_ms: int = 0
    signing: str = ""

    @contextmanager
    def running(self) -> Iterator[subprocess.Popen[str]]:
        text = json.dumps(self.input, separators=(",", ":"))
        numbers = map(str, (self.clients, self.seconds, self.count, self.interval_ms))
        command = [str(loadgen()), self.mode, self.address, self.target, *numbers, self.expected]
        pipe, env = subprocess.PIPE, {"SIGNING": self.signing}
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=env) as process:
            try:
                assert process.stdin
                process.stdin.write(text if self.mode in ("wait", "post") else json.dumps(text))
                process.stdin.close()
                yield process
            finally:
                process.kill()

    def run(self) -> Outcome:
        """Raises if any job fails."""
        with self.running() as process:
            done = outcome(process)
        if done.failed:
            raise RuntimeError(f"{done.failed} of {done.jobs} jobs failed: {done.error}")
        return done

    def timed(self, warm_up: int, seconds: int) -> Outcome:
        replace(self, seconds=warm_up).run()
        return replace(self, seconds=seconds).run()


def outcome(process: subprocess.Popen[str]) -> Outcome:
    """Waits for a load to end."""
    assert process.stdout
    return Outcome(**json.load(process.stdout))


def wait_for_port(port: int, process: subprocess.Popen[bytes]) -> None:
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)
    raise RuntimeError(f"{process.args!r} ended with status {process.returncode}")


@contextmanager
def delayed(port: int, milliseconds: int) -> Iterator[int]:
    """A port that leads to this one, with each round trip longer by so much."""
    own = free_port()
    command = [str(loadgen()), "delay", str(own), f"127.0.0.1:{port}", str(1000 * milliseconds)]
    with subprocess.Popen(command) as proxy:
        try:
            wait_for_port(own, proxy)
            yield own
        finally:
            proxy.kill()
