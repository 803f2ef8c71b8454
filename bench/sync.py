"""`catalog sync` beside s5cmd and rclone. They and MinIO must be on the PATH.

SYNC_SCALE, 1 by default, multiplies the numbers of files. `far_defaults` takes a quarter of an
hour at full scale, since rclone then has four requests in flight.
"""

import os
import random
import resource
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from . import reports, slow_s3
from .inventory.options import Options
from .load import delayed
from .program import Program
from .server import free_port
from .table import Rows, Table, count, duration, seconds

SCALE = float(os.environ.get("SYNC_SCALE", "1"))
SMALL_BYTES, LARGE_BYTES, LARGE_FILES = 16 << 10, 128 << 20, 3
FILES_PER_FOLDER = 500
LOGIN = "benchmark"
# What slow_s3 lists as every object's time.
LISTED = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
SOURCE = "s3://lake/ds"
RCLONE = ["rclone", "--config", "", "sync", ":s3,provider=Minio,env_auth:lake/ds", "copy"]
COLUMNS = ("Work", "Dandori", "s5cmd", "rclone")


def s5cmd(*options: str) -> list[str]:
    return ["s5cmd", "--log", "error", *options, "sync", f"{SOURCE}/*", "copy/"]


def tuned(workers: int) -> list[list[str]]:
    """The peers with so many requests in flight, and with none that they can do without."""
    lean = ["--checkers=64", "--use-server-modtime", "--s3-no-head-object"]
    return [s5cmd(f"--numworkers={workers}"), [*RCLONE, f"--transfers={workers}", *lean]]


class Client(Program):
    """Runs Dandori and its peers against one endpoint."""

    def __init__(self, url: str) -> None:
        super().__init__(s3=url)
        self.env |= {"AWS_ACCESS_KEY_ID": LOGIN, "AWS_SECRET_ACCESS_KEY": LOGIN}
        self.env["HOME"] = str(self.folder)
        self.aim(url)

    def aim(self, url: str) -> None:
        names = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "S3_ENDPOINT_URL", "RCLONE_S3_ENDPOINT")
        self.env |= dict.fromkeys(names, url)

    def call(self, *command: str) -> None:
        subprocess.run(command, cwd=self.folder, env=self.env, check=True, capture_output=True)

    def copy(self, command: list[str], files: int) -> tuple[float, float]:
        """The seconds, and the seconds of CPU, that it takes to bring `copy` to so many files."""
        os.sync()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        wall = seconds(lambda: self.call(*command))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        names = (name for *_, names in os.walk(self.folder / "copy") for name in names)
        if sum(name.endswith(".bin") for name in names) != files:
            raise RuntimeError(f"{command[0]} left the wrong number of files")
        return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def sync(self) -> list[str]:
        return [str(self.binary), "catalog", "sync", SOURCE, "copy"]


def name_of(number: int) -> str:
    return f"{number // FILES_PER_FOLDER:05}/{number:08}.bin"


@contextmanager
def minio(folder: Path) -> Iterator[int]:
    """The port of a server that keeps its data in `folder`."""
    port = free_port()
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "MINIO_BROWSER": "off"}
    env |= {"MINIO_ROOT_USER": LOGIN, "MINIO_ROOT_PASSWORD": LOGIN, "MINIO_UPDATE": "off"}
    command = ["minio", "server", "--address", f"127.0.0.1:{port}", str(folder / "data")]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as it:
        try:
            if not any(line.startswith((b"API:", b"S3-API:")) for line in it.stdout or []):
                raise RuntimeError("MinIO did not start")
            yield port
        finally:
            it.kill()


def fill(client: Client, small: int) -> None:
    noise = random.Random(1)
    for number in range(small + LARGE_FILES):
        path = client.folder / "source" / name_of(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(noise.randbytes(SMALL_BYTES if number < small else LARGE_BYTES))
    client.call("s5cmd", "mb", "s3://lake")
    client.call("s5cmd", "--log", "error", "--numworkers", "16", "cp", "source/", f"{SOURCE}/")


def row(work: str, times: list[tuple[float, float]]) -> list[str]:
    return [work, *(f"{duration(wall)}, {duration(cpu)} of CPU" for wall, cpu in times)]


def first_copy(remark: str, is_far: bool, peers: list[list[str]]) -> Rows:
    small = int(50_000 * SCALE)
    store = reports.FOLDER / f"minio-{small}"
    store.mkdir(parents=True, exist_ok=True)
    with (
        minio(store) as port,
        delayed(port, int(slow_s3.DELAY_SECONDS * 1000)) as far,
        Client(f"http://127.0.0.1:{port}") as client,
    ):
        if not (store / "filled").exists():
            fill(client, small)
            (store / "filled").touch()
        # Or the first tool would wait for MinIO's disk, and the others not.
        for path in (store / "data/lake").rglob("*"):
            if path.is_file():
                path.read_bytes()
        client.run("catalog", "scan", "s3://lake")
        client.aim(f"http://127.0.0.1:{far if is_far else port}")
        times = []
        for number, command in enumerate([client.sync(), *peers]):
            times.append(client.copy(command, small + LARGE_FILES))
            # Deleting could slow the next tool: ext4 may search past inodes that were just freed.
            (client.folder / "copy").rename(client.folder / f"copy-{number}")
        work = f"A first copy of {count(small)} files of 16 KiB and {LARGE_FILES} of 128 MiB"
        yield row(work + remark, times)


def near() -> Rows:
    return first_copy("", False, tuned(32))


def far() -> Rows:
    return first_copy(", 50 ms away", True, tuned(256))


def far_defaults() -> Rows:
    return first_copy(", 50 ms away, peers at their defaults", True, [s5cmd(), RCLONE])


def update() -> Rows:
    files = int(1_000_000 * SCALE)
    lake = reports.FOLDER / f"empty-files-{files}"
    if not lake.exists():
        for number in range(files):
            path = f"{lake}.new/ds/{name_of(number)}"
            if number % FILES_PER_FOLDER == 0:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            os.close(os.open(path, os.O_CREAT, 0o644))
            os.utime(path, (LISTED, LISTED))
        lake.with_suffix(".new").rename(lake)
    with slow_s3.serving(lake) as url, Client(url) as client:
        client.run("catalog", "scan", "s3://lake")
        client.call("cp", "-al", str(lake / "ds"), "copy")
        times = []
        for command in [client.sync(), *tuned(256)]:
            for number in range(0, files, 1000):
                (client.folder / "copy" / name_of(number)).unlink()
            times.append(client.copy(command, files))
        yield row(f"An update of 0.1% of {count(files)} files, 50 ms away", times)


def plan() -> Rows:
    day = reports.days("driving", int(50_000_000 * SCALE))[0]
    question = ("catalog", "sync", "s3://" + Options.bucket, "copy", "--dry-run")
    with Program() as program:
        day.refresh(program)
        taken, megabytes = program.measure(lambda it: it.run(*question, statuses=(0, 1)))
    work = f"A dry run of {count(day.objects)} objects into an empty folder"
    yield [work, f"{duration(taken)}, {megabytes} MB", "", ""]


TABLE = Table(COLUMNS, [near, far, far_defaults, update, plan])
