"""The release binary, in a scratch folder and with no way to reach AWS."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from .table import seconds

ROOT = Path(__file__).resolve().parents[1]
# What the benchmarks build and install for themselves.
TOOLS = ROOT / "target/bench"
NOWHERE = "http://127.0.0.1:9"

Json = Any


def megabytes(process: int, field: str = "VmRSS") -> int:
    """Resident memory now or, with `VmHWM`, at its highest."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) >> 10


class Program:
    binary = Path(os.environ.get("DANDORI_BIN", ROOT / "target/release/dandori")).resolve()

    def __init__(self, config: str = "", s3: str = NOWHERE) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="dandori-bench-"))
        (self.folder / "dandori.toml").write_text(config)
        self.env = {
            "PATH": os.environ["PATH"],
            "DANDORI_DATA": "data",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": NOWHERE,
            "AWS_ENDPOINT_URL_S3": s3,
        }
        self.meter: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.folder)

    def spawn(self, *args: str) -> subprocess.Popen[bytes]:
        with (self.folder / "log").open("wb") as log:
            return subprocess.Popen(
                [self.binary, *args], cwd=self.folder, env=self.env, stdout=log, stderr=log
            )

    def run(self, *args: str, statuses: tuple[int, ...] = (0,)) -> bytes:
        """The output of a command."""
        command = [*self.meter, str(self.binary), *args]
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True)
        if done.returncode not in statuses:
            raise RuntimeError(f"{' '.join(args)}: {done.stderr[-2000:].decode()}")
        return done.stdout

    def measure(self, work: Callable[[Self], object]) -> tuple[float, int]:
        """The seconds that running one command takes, and its most memory in megabytes."""
        # A child of Python would inherit Python's own peak.
        self.meter = ["time", "--quiet", "--format=%M", "--output=peak"]
        return seconds(lambda: work(self)), int((self.folder / "peak").read_text()) >> 10


@contextmanager
def using(binary: Path) -> Iterator[None]:
    """Within the block, programs and servers are this other binary."""
    own, Program.binary = Program.binary, binary.resolve()
    try:
        yield
    finally:
        Program.binary = own
