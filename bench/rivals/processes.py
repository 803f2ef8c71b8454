"""Installs a rival's packages, and runs its processes."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..program import TOOLS

NODE = "nodejs=24.16.0"


def recent_node() -> Path:
    """Node from conda-forge, since Restate's SDK does not run on the version that Debian has."""
    home = TOOLS / NODE.replace("=", "-")
    if not (home / "bin/node").exists():
        command = ["micromamba", "create", "--yes", "-p", str(home), "-c", "conda-forge", NODE]
        subprocess.run(command, check=True, stdout=sys.stderr)
    return home / "bin/node"


def install(name: str, *packages: str) -> Path:
    """The `node_modules` that has these packages."""
    home = TOOLS / name
    stamp = home / "installed.json"
    if not stamp.exists() or stamp.read_text() != json.dumps(packages):
        quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
        command = ["npm", "install", "--prefix", str(home), *quietly, *packages]
        subprocess.run(command, check=True, stdout=sys.stderr)
        stamp.write_text(json.dumps(packages))
    return home / "node_modules"


@contextmanager
def running(
    command: Sequence[object], folder: str, **env: str
) -> Iterator[subprocess.Popen[bytes]]:
    env |= {"PATH": os.environ["PATH"], "HOME": folder, "DO_NOT_TRACK": "1"}
    words = [str(word) for word in command]
    with subprocess.Popen(words, cwd=folder, env=env, stdout=sys.stderr) as process:
        try:
            yield process
        finally:
            process.kill()
