"""Synthetic S3 Inventory reports, which are generated once and kept."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .program import ROOT, SHARED, Program

FOLDER = Path(os.environ.get("DANDORI_REPORTS", ROOT / "reports")).resolve()
# The bucket in which the reports say that they are.
BUCKET = "example-inventory"
OPTIONS = {
    "driving": "--days 2",
    "csv": "--format csv --rows-per-file 1.5e6",
    "orc": "--format orc",
    "flat": "--shape flat",
    "hashed": "--shape hashed",
    "deep": "--shape deep",
    "shuffled": "--shuffle-rows",
    "one-day": "",
    "deep-shuffled": "--shape deep --shuffle-rows",
}


@dataclass(frozen=True)
class Day:
    folder: Path
    key: str
    objects: int
    bytes: int

    def refresh(self, program: Program, location: str = "") -> None:
        """Catalog the report, and check the total."""
        location = location or str(self.folder / self.key)
        answer = program.run("--json", "catalog", "refresh", location, "--datasets", "*/*")
        if json.loads(answer)["bytes"] != self.bytes:
            raise RuntimeError(f"wrong total for {location}")


def days(kind: str, objects: int) -> list[Day]:
    folder = FOLDER / f"{kind}-{objects}"
    if not (folder / "expected.json").exists():
        options = [str(folder), "--objects", str(objects), *OPTIONS[kind].split()]
        command = [sys.executable, str(SHARED / "inventory/generate.py"), *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        # Or the first timing would share the disk with their writing.
        os.sync()
    expected = json.loads((folder / "expected.json").read_text())
    return [Day(folder, day["manifest"], day["objects"], day["bytes"]) for day in expected]
