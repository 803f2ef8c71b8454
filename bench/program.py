"""The release binary, in a scratch folder and with no way to reach AWS."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("DANDORI_BIN", ROOT / "target/release/dandori")).resolve()
SHARED = Path(os.environ.get("DANDORI_SHARED", ROOT.parent / "shared")).resolve()
NOWHERE = "http://127.0.0.1:9"

Json = Any


class Program:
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
        self.peak_megabytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.folder)

    def spawn(self, *args: str, stdout: int | None = None) -> subprocess.Popen[bytes]:
        with (self.folder / "log").open("wb") as log:
            return subprocess.Popen(
                [BINARY, *args], cwd=self.folder, env=self.env, stdout=stdout or log, stderr=log
            )

    def run(self, *args: str, statuses: tuple[int, ...] = (0,)) -> bytes:
        """The output of a command, whose memory at its highest is noted."""
        with self.spawn(*args, stdout=subprocess.PIPE) as process:
            output = process.stdout.read() if process.stdout else b""
            _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in statuses:
            raise self.failure(" ".join(args))
        self.peak_megabytes = usage.ru_maxrss >> 10
        return output

    def failure(self, what: str) -> RuntimeError:
        return RuntimeError(f"{what}: {(self.folder / 'log').read_text()[-2000:]}")
