"""Restate with a worker on its Rust SDK, the lightest that it has, or on its Node SDK.

    python -m bench.rivals.restate WORKLOAD CLIENTS SDK

Restate looks for a newer release at every start and has no setting to stop that, so `measure` runs
this module in a network namespace that has only loopback.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict
from pathlib import Path

from ..load import Load, loadgen, wait_for_port
from ..program import ROOT, TOOLS, Json, megabytes
from ..throughput import closed_loop, fan_out, time_for_race
from .processes import install, recent_node, running

SERVER = f"@restatedev/restate-server-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}"
VERSION = "1.8.1"
NODE_SDK = "@restatedev/restate-sdk@1.17.2"
RUST_WORKER = TOOLS / "restate/target/release/worker"
NODE_WORKER = Path(__file__).parent / "restate_worker.cjs"
# The namespace has no other listeners.
INGRESS, ADMIN, NODE, WORKER_PORT = range(16080, 16084)


def prepare_worker(sdk: str) -> None:
    if sdk == "node":
        recent_node()
        install("restate-sdk", NODE_SDK)
        return
    target = str(RUST_WORKER.parents[1])
    build = ["cargo", "build", "--quiet", "--release", "--target-dir", target]
    subprocess.run(build, cwd=Path(__file__).parent / "restate_worker", check=True)


def start_worker(sdk: str, folder: str) -> AbstractContextManager[subprocess.Popen[bytes]]:
    if sdk == "node":
        modules = str(TOOLS / "restate-sdk/node_modules")
        settings = {"NODE_PATH": modules, "NODE_ENV": "production", "RESTATE_LOGGING": "ERROR"}
        return running([recent_node(), NODE_WORKER, WORKER_PORT], folder, **settings)
    return running([RUST_WORKER, WORKER_PORT], folder)


def measure(workload: str, clients: int = 1, sdk: str = "rust") -> Json:
    """An `Outcome`'s fields, or for the workload `cold`, `start_seconds` and `megabytes`."""
    install("restate", f"{SERVER}@{VERSION}")
    prepare_worker(sdk)
    loadgen()
    rootless = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    isolated = ["unshare", "--net", *rootless, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = [*isolated, sys.executable, "-m", __name__, workload, str(clients), sdk]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def ask_until_answered(port: int, path: str, body: Json = None) -> None:
    data = None if body is None else json.dumps(body).encode()
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", data, headers)
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 60
    while True:
        try:
            client.open(request).close()
            return
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def run(workload: str, clients: int, sdk: str) -> Json:
    # One partition is faster on a small machine than the default 24.
    options = "--no-logo --log-filter=warn --listen-mode=tcp --default-num-partitions=1".split()
    options += ["--bind-ip=127.0.0.1", "--advertised-host=127.0.0.1", f"--bind-port={NODE}"]
    settings = {
        "RESTATE_INGRESS__BIND_ADDRESS": f"127.0.0.1:{INGRESS}",
        "RESTATE_ADMIN__BIND_ADDRESS": f"127.0.0.1:{ADMIN}",
        "RESTATE_ADMIN__DISABLE_WEB_UI": "true",
        "RESTATE_DISABLE_TELEMETRY": "true",
    }
    binary = TOOLS / "restate/node_modules" / SERVER / "bin/restate-server"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as processes:
        began = time.monotonic()
        engine = processes.enter_context(running([binary, *options], folder, **settings))
        ask_until_answered(ADMIN, "/deployments")
        start_seconds = time.monotonic() - began
        wait_for_port(WORKER_PORT, processes.enter_context(start_worker(sdk, folder)))
        ask_until_answered(ADMIN, "/deployments", {"uri": f"http://127.0.0.1:{WORKER_PORT}"})
        ask_until_answered(INGRESS, "/echo/run", 0)
        if workload == "cold":
            time.sleep(5)
            return {"start_seconds": start_seconds, "megabytes": megabytes(engine.pid)}
        load = Load("post", f"127.0.0.1:{INGRESS}", f"/{workload}/{{name}}/run")
        if workload == "fanout":
            return asdict(fan_out(load))
        return asdict(time_for_race(closed_loop(load, clients)))


if __name__ == "__main__":
    print(json.dumps(run(sys.argv[1], int(sys.argv[2]), sys.argv[3])))
