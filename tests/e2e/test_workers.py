"""Functions on workers, and on only some of a cluster's nodes."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from browsing import audit, click, log_in
from conftest import BINARY, ROOT, eventually
from playwright.sync_api import expect
from postgres import Postgres
from schedulers import Kubernetes, Slurm
from test_functions import HANDLERS, are_gone, calling, calls, hanging, output, task

LOST = "Lambda.SdkClientException"
PYTHON = f'runtime = "python"\nhandler = "app.handler"\ncommand = ["{sys.executable}"]\n'
# How often a worker sends the log of a call that is running.
LOG_SECONDS = 0.5
FOR_WORKERS = "[functions.f]\nonly_on_workers = true\n"


class Worker:
    """`dandori worker --function f`, in a folder of its own that stands for another machine."""

    def __init__(self, folder, server, slots, key=None):
        self.folder, self.log = folder, folder / "worker.log"
        folder.mkdir()
        (folder / "app.py").write_text(HANDLERS)
        (folder / "dandori.toml").write_text(f"[functions.f]\n{PYTHON}concurrency = {slots}")
        command = [BINARY, "worker", "--function", "f", "--name", folder.name]
        env = os.environ | {"DANDORI_URL": server.url}
        if server.key != "none":
            env["DANDORI_KEY"] = key or server.key
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, cwd=folder, env=env, stderr=log)

    def release(self):
        (self.folder / "go").touch()


@pytest.fixture
def join(tmp_path):
    """Starts a worker, and waits until the server lists it."""
    workers = []

    def start(server, name="w", slots=2, key=None):
        workers.append(worker := Worker(tmp_path / name, server, slots, key))

        def has_joined():
            assert worker.process.poll() is None, worker.log.read_text()
            return name in [it["name"] for it in status(server)["workers"]]

        eventually(has_joined)
        return worker

    yield start
    for worker in workers:
        worker.process.kill()
        worker.process.wait()


def status(server):
    """What the server says of the function `f`."""
    functions = server.http("/api/v1/workers")[1]["functions"]
    return next((it for it in functions if it["name"] == "f"), {"workers": []})


def shown(server, execution):
    """The console's page of an execution's one call, which has its log."""
    return server.http(f"/execution?arn={execution['executionArn']}&state=Call")[1]


def hold(server, numbers):
    """Starts calls that last until their worker is released."""
    machine = server.create(calling("f"))
    return [server.begin(machine, {"do": "hold", "n": n}, name=f"call-{n}") for n in numbers]


def test_calls_wait_for_a_worker_and_bring_back_results_errors_and_logs(serve, join, dandori):
    server = serve("--region", "eu-west-1", config=FOR_WORKERS)
    assert server.execute(calling("g"))["error"] == "States.Permissions"
    brief = task("arn:aws:lambda:eu-west-1:123456789012:function:f", TimeoutSeconds=10)
    waiting = server.begin(server.create(brief), {"text": "段取り" * 10_000})
    server.stop()
    server.start()
    assert status(server) == {"name": "f", "server_slots": 0, "waiting": 1, "workers": []}
    assert server.history(waiting)[-1]["type"] == "LambdaFunctionScheduled"

    join(server, "gpu-7")
    result = output(server.wait(waiting))
    assert result["event"] == {"text": "段取り" * 10_000}
    assert result["env"]["AWS_REGION"] == "eu-west-1" and "DANDORI_KEY" not in result["env"]
    failed = server.execute(calling("f"), {"do": "raise"})
    assert failed["error"] == json.loads(failed["cause"])["errorType"] == "KeyError"
    page = shown(server, failed)
    assert "Traceback" in page and "ran on the worker gpu-7" in page
    too_large = server.execute(calling("f"), {"do": "large", "bytes": 17 << 20})
    assert too_large["error"] == "Function.ResponseSizeTooLarge"

    assert "gpu-7   0 of 2   3" in dandori("workers").stdout
    assert json.loads(dandori("workers", "--json").stdout)["functions"] == [status(server)]


def test_workers_add_to_the_servers_own_slots_and_outlast_a_reload(serve, join, tmp_path):
    (tmp_path / "app.py").write_text(HANDLERS)
    server = serve(config=f"[functions.f]\n{PYTHON}concurrency = 1")
    executions = hold(server, range(5))
    worker = join(server)
    eventually(lambda: (len(calls(tmp_path)), len(calls(worker.folder))) == (1, 2))
    (tmp_path / "dandori.toml").write_text(FOR_WORKERS)
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: status(server)["server_slots"] == 0)
    (tmp_path / "go").touch()
    worker.release()
    assert {server.wait(it)["status"] for it in executions} == {"SUCCEEDED"}
    assert len(calls(worker.folder)) == 4

    (tmp_path / "dandori.toml").write_text("")
    server.process.send_signal(signal.SIGHUP)
    assert worker.process.wait(20) == 2
    assert "the server has no function f" in worker.log.read_text()


@pytest.mark.parametrize(
    ("sign", "idempotent"),
    [(signal.SIGKILL, False), (signal.SIGSTOP, False), (signal.SIGKILL, True)],
    ids=["killed", "silent", "idempotent"],
)
def test_a_dead_worker_takes_only_its_own_calls_with_it(serve, join, sign, idempotent):
    server = serve(config=FOR_WORKERS + f"idempotent = {json.dumps(idempotent)}")
    doomed, other = join(server, "doomed"), join(server, "other")
    executions = hold(server, range(10))
    in_flight = eventually(lambda: len(calls(doomed.folder)) == 2 and calls(doomed.folder))
    time.sleep(2 * LOG_SECONDS)
    doomed.process.send_signal(sign)
    died = time.time()
    other.release()

    ended = [server.wait(it, 30) for it in executions]
    failed = [it for it in ended if it["status"] != "SUCCEEDED"]
    lost = [] if idempotent else sorted(in_flight)
    assert [it["name"] for it in failed] == [f"call-{n}" for n in lost]
    assert sorted(calls(other.folder) + lost) == [str(n) for n in range(10)]
    for execution in failed:
        assert (execution["error"], "doomed" in execution["cause"]) == (LOST, True)
        assert "now holding" in shown(server, execution)
        assert execution["stopDate"].timestamp() - died < 10


def test_a_worker_that_is_told_to_stop_finishes_its_calls_and_takes_no_more(serve, join):
    server = serve(config=FOR_WORKERS)
    worker = join(server)
    executions = hold(server, range(3))
    eventually(lambda: len(calls(worker.folder)) == 2)
    worker.process.terminate()
    eventually(lambda: status(server)["workers"][0]["leaving"])
    worker.release()
    assert worker.process.wait(20) == 0
    assert [server.wait(it)["status"] for it in executions[:2]] == ["SUCCEEDED"] * 2
    assert server.history(executions[2])[-1]["type"] == "LambdaFunctionScheduled"


@pytest.mark.parametrize("end", ["stop", "crash"])
def test_a_call_that_nobody_waits_for_is_killed_and_the_worker_goes_on(serve, join, end):
    server = serve(config=FOR_WORKERS)
    worker = join(server, slots=1)
    execution = server.begin(server.create(calling("f")), {"do": "hang"})
    pids = hanging(worker.folder)
    if end == "stop":
        server.sfn.stop_execution(executionArn=execution)
    else:
        server.kill()
        assert server.start().wait(execution)["error"] == LOST
    eventually(lambda: are_gone(pids))
    assert output(server.execute(calling("f"), {"n": 1}))["event"] == {"n": 1}


def test_a_worker_that_cannot_work_says_why(serve, dandori, tmp_path):
    server = serve(config=FOR_WORKERS)

    def refusal(config, name="f", **env):
        (tmp_path / "worker.toml").write_text(config)
        command = ["worker", "--function", name, "--config", "worker.toml"]
        return dandori(*command, status=2, env=env).stderr

    assert "needs a `runtime`" in refusal(FOR_WORKERS)
    assert "has no [functions.g]" in refusal(FOR_WORKERS, "g")
    assert "the server has no function g" in refusal(f"[functions.g]\n{PYTHON}", "g")
    assert "key" in refusal(f"[functions.f]\n{PYTHON}", DANDORI_KEY="0" * 64)
    refused, answer = server.http("/api/v1/workers?function=f&name=w&slots=1", method="POST")
    assert (refused, "proxy" in answer["message"]) == (400, True)


def test_a_workers_key_reaches_only_its_functions_and_only_until_it_is_revoked(
    serve, join, tmp_path
):
    def key(name, limits):
        return f'[[server.keys]]\nfile = "{name}.key"\n{limits}\n'

    others = key("reader", "") + key("other", 'role = "worker"\nfunctions = ["g"]')
    others += key("team", 'role = "worker"\nmachines = ["orders-*"]')
    server = serve(config=FOR_WORKERS + others + key("own", 'role = "worker"\nfunctions = ["f"]'))
    for name, reason in [("reader", "role"), ("other", "scope"), ("team", "`machines`")]:
        refused = Worker(tmp_path / name, server, 1, (tmp_path / f"{name}.key").read_text().strip())
        assert (refused.process.wait(20), reason in refused.log.read_text()) == (2, True)

    worker = join(server, key=(tmp_path / "own.key").read_text().strip())
    assert output(server.execute(calling("f")))["name"] == "f"
    (tmp_path / "dandori.toml").write_text(FOR_WORKERS + others)
    server.process.send_signal(signal.SIGHUP)
    assert worker.process.wait(20) == 2
    assert status(server)["workers"] == []


def test_with_no_server_such_a_function_runs_here_or_fails_at_once(dandori, tmp_path):
    (tmp_path / "call.json").write_text(json.dumps(calling("f")))
    (tmp_path / "dandori.toml").write_text(FOR_WORKERS)
    assert "meant for workers" in dandori("run", "call.json", status=1).stderr
    (tmp_path / "dandori.toml").write_text(FOR_WORKERS + 'runtime = "command"\ncommand = ["cat"]')
    assert dandori("run", "call.json", "--input", "7").stdout.strip() == "7"


@pytest.fixture
def nodes(serve, tmp_path):
    """Two nodes, of which only the first has the functions `f`, on workers, and `g`."""
    own = '[functions.g]\nruntime = "command"\ncommand = ["cat"]\n'
    with Postgres() as postgres:
        url = postgres.create()
        options = ["--no-auth", "--database", url]
        able, bare = [
            serve(*options, folder=tmp_path / name, env=postgres.env, config=config)
            for name, config in [("able", FOR_WORKERS + own), ("bare", "")]
        ]
        eventually(lambda: postgres.sql(url, "SELECT count(DISTINCT node) FROM leases") == "2")
        eventually(lambda: "waiting" in status(bare))
        yield able, bare


def test_in_a_cluster_each_call_goes_once_to_whoever_has_its_function(nodes, join):
    able, bare = nodes
    machine = bare.create(calling("g"))
    assert [output(bare.wait(bare.begin(machine, n))) for n in range(5)] == [*range(5)]
    assert bare.execute(calling("misspelt"))["error"] == "States.Permissions"

    # Names spread these over both nodes.
    executions = hold(bare, range(40))
    worker = join(able, slots=4)
    eventually(lambda: len(calls(worker.folder)) == 4)
    eventually(lambda: [it["running"] for it in status(bare)["workers"]] == [4])
    worker.release()
    assert {bare.wait(it)["status"] for it in executions} == {"SUCCEEDED"}
    assert sorted(map(int, calls(worker.folder))) == [*range(40)]

    # An execution with no name stays on the node that started it.
    stopped = bare.begin(bare.create(calling("f")), {"do": "hang"})
    pids = hanging(worker.folder)
    bare.sfn.stop_execution(executionArn=stopped)
    eventually(lambda: are_gone(pids))

    # A restart of the only node that has a function fails none of its calls.
    able.stop()
    waiting = bare.begin(machine, "later")
    eventually(lambda: bare.http("/api/v1/workers")[1]["functions"][1]["waiting"] == 1)
    able.start()
    assert output(bare.wait(waiting)) == "later"


def test_no_call_is_sent_twice_when_either_node_is_killed(nodes, join):
    """KILL_ROUNDS makes this longer."""
    (able, bare), rounds, slots = nodes, int(os.environ.get("KILL_ROUNDS", "2")), 4
    worker = join(able, slots=slots)
    worker.release()
    each = {"Type": "Map", "ItemProcessor": calling("f"), "End": True}
    states = each["ItemProcessor"]["States"]
    states["Call"] |= {
        "OutputPath": "$.event.n",
        "Catch": [{"ErrorEquals": [LOST], "Next": "Lost"}],
    }
    states["Lost"] = {"Type": "Pass", "Result": "lost", "End": True}
    machine, results = bare.create({"StartAt": "Each", "States": {"Each": each}}), []
    for first in range(0, 200 * rounds, 200):
        items = [{"do": "hold", "n": n} for n in range(first, first + 200)]
        execution, enough = bare.begin(machine, items), len(calls(worker.folder)) + 20
        eventually(lambda enough=enough: len(calls(worker.folder)) > enough, 60)
        victim = nodes[first // 200 % 2]
        victim.kill()
        victim.start()
        results += output(bare.wait(execution, 90))

    made = [int(n) for n in calls(worker.folder)]
    assert len(made) == len(set(made))
    assert {n for n, result in enumerate(results) if result != "lost"} <= set(made)
    assert results.count("lost") <= slots * rounds


def test_the_sbatch_script_starts_workers_that_leave_in_good_order(serve, tmp_path):
    (tmp_path / "app.py").write_text(HANDLERS)
    server = serve(config=FOR_WORKERS + PYTHON)
    with Slurm() as slurm:
        slurm.env |= {"DANDORI_URL": server.url, "DANDORI_KEY": server.key}
        slurm.env["PATH"] = f"{BINARY.parent}:{slurm.env['PATH']}"
        script = ROOT / "packaging/worker.sbatch"
        slurm.run("sbatch", "--array=1-2", f"--chdir={tmp_path}", script, "f")
        eventually(lambda: len({it["name"] for it in status(server)["workers"]}) == 2, 60)
        [execution] = hold(server, [1])
        eventually(lambda: calls(tmp_path))
        # This is the signal that the script asks for before its time limit.
        slurm.run("scancel", "--batch", "--signal=TERM", "--me")
        eventually(lambda: [it["leaving"] for it in status(server)["workers"]] == [True])
        (tmp_path / "go").touch()
        assert server.wait(execution)["status"] == "SUCCEEDED"
        eventually(lambda: not slurm.unfinished())


def test_kubernetes_accepts_the_manifest_and_its_command_joins(serve, tmp_path, request):
    with Kubernetes() as cluster:
        # The API server warns of whatever the strictest standard for pods would refuse.
        strictest = "pod-security.kubernetes.io/warn=restricted"
        cluster.run("kubectl", "label", "namespace", "default", strictest)
        options = ["--validate=strict", "--warnings-as-errors", "--output=json"]
        made = cluster.run("kubectl", "apply", *options, "-f", ROOT / "packaging/worker.yaml")
    [container] = json.loads(made)["spec"]["template"]["spec"]["containers"]
    server = serve(config='functions.render-gif = { runtime = "command", command = ["cat"] }')
    values = {"DANDORI_URL": server.url, "DANDORI_KEY": server.key}
    env = os.environ | {it["name"]: values[it["name"]] for it in container["env"]}
    worker = subprocess.Popen([BINARY, *container["command"][1:]], cwd=tmp_path, env=env)
    request.addfinalizer(worker.kill)
    eventually(lambda: server.http("/api/v1/workers")[1]["functions"][0]["workers"])


def test_the_console_lists_workers_as_they_come(serve, join, page):
    server = serve(config=FOR_WORKERS + f"[functions.g]\n{PYTHON}")
    hold(server, range(3))
    log_in(page, server)
    click(page, "Workers")
    expect(page.locator("main")).to_contain_text("3 waiting")
    expect(page.locator("main")).to_contain_text("Its calls wait until a worker joins")
    join(server, "<b>gpu")
    expect(page.get_by_role("row", name="<b>gpu")).to_contain_text("2 of 2")
    expect(page.locator("main")).to_contain_text("1 waiting")
    audit(page)
