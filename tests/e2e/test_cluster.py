"""Several nodes on one PostgreSQL, over TLS. KILL_ROUNDS makes the first test longer."""

import json
import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT, eventually
from ledger import Ledger, chain
from postgres import PASSWORD, Postgres


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def cluster(postgres, serve, tmp_path):
    """Starts three nodes on a new database, and waits until each has its share of partitions."""
    url = postgres.create()

    def start(env=None, config=None):
        options = {"env": postgres.env | (env or {}), "config": config}
        nodes = [
            serve("--no-auth", "--database", url, folder=tmp_path / f"node{n}", **options)
            for n in range(3)
        ]
        eventually(lambda: postgres.sql(url, "SELECT count(DISTINCT node) FROM leases") == "3")
        return nodes

    return start


def test_nothing_acknowledged_is_lost_to_kill_9(cluster):
    with Ledger() as ledger:
        nodes = cluster(ledger.env)
        ledger.begin(nodes)
        for _ in range(int(os.environ.get("KILL_ROUNDS", "3"))):
            time.sleep(random.uniform(0.2, 3))
            node = random.choice(nodes)
            node.kill()
            node.start()
        ledger.audit()
    assert all(PASSWORD not in node.log.read_text() for node in nodes)


def test_a_dead_nodes_executions_go_on_elsewhere(cluster):
    first, *others = cluster()
    machine = first.create(chain({"Type": "Wait", "Seconds": 1}))
    executions = [first.begin(machine) for _ in range(5)]
    first.kill()
    killed = time.monotonic()
    assert all(others[0].wait(arn)["status"] == "SUCCEEDED" for arn in executions)
    print(f"taken over in {time.monotonic() - killed:.1f} s")


def test_any_node_waits_for_a_result_even_if_another_dies(cluster):
    first, second, _ = cluster()
    first.create(chain({"Type": "Wait", "SecondsPath": "$"}), "slow")

    def result(name, seconds):
        body = {"name": f"{name}-{seconds}", "input": seconds, "wait": 60}
        return first.http("/api/v1/machines/slow/executions", body)[1].get("output")

    # The names spread the executions over all three nodes.
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(result, range(20), [1] * 20)) == [1] * 20
        results = pool.map(result, range(20), [3] * 20)
        eventually(lambda: len(first.http("/api/v1/executions")[1]["executions"]) == 40)
        second.kill()
        assert list(results) == [3] * 20


def test_a_node_paused_past_its_lease_commits_nothing_stale(cluster):
    with Ledger() as ledger:
        nodes = cluster(ledger.env)
        ledger.begin(nodes)
        time.sleep(1)
        nodes[0].process.send_signal(signal.SIGSTOP)
        time.sleep(8)
        nodes[0].process.send_signal(signal.SIGCONT)
        time.sleep(1)
        ledger.audit()


def test_restarting_the_database_and_then_each_node_fails_nothing(cluster, postgres):
    with Ledger() as ledger:
        nodes = cluster(ledger.env)
        ledger.begin(nodes, retry=False)
        time.sleep(1)
        postgres.stop()
        time.sleep(7)
        postgres.start()
        for node in nodes:
            time.sleep(1)
            assert node.stop() == 0
            node.start()
        ledger.audit()


@pytest.mark.parametrize("express", [False, True])
def test_a_trigger_fires_once_however_many_nodes_have_it(cluster, tmp_path, express):
    inbox, log = tmp_path / "inbox", tmp_path / "events"
    inbox.mkdir()
    log.touch()
    note = {"Type": "Task", "Resource": "arn:aws:lambda:us-east-1:123456789012:function:note"}
    note["Parameters"] = {"event.$": "$", "execution.$": "$$.Execution.Id"}
    (tmp_path / "note.json").write_text(json.dumps(chain(note)))
    nodes = cluster(
        config=f"""
        buckets.inbox = "{inbox}"
        machines = [{{ file = "../note.json", express = {json.dumps(express)} }}]
        functions.note = {{ runtime = "command", command = ["sh", "-c", 'echo "$(cat)" >> {log}'] }}
        triggers = [
            {{ machine = "note", schedule = "rate(1 second)" }},
            {{ machine = "note", bucket = "inbox", settle = "100ms" }},
        ]
        """
    )

    def events(source):
        lines = log.read_text().split("\n")[:-1]
        # One Express execution may run twice when its partition moves.
        notes = map(json.loads, set(lines) if express else lines)
        return [note["event"] for note in notes if note["event"]["source"] == source]

    def run_a_while(names):
        ticks, files = len(events("aws.events")), len(events("aws.s3"))
        for name in names:
            (inbox / name).touch()
        eventually(lambda: len(events("aws.s3")) >= files + len(names))
        eventually(lambda: len(events("aws.events")) >= ticks + 4)

    names = [f"{n:02}" for n in range(40)]
    run_a_while(names[:20])
    ticks = [event["time"] for event in events("aws.events")]
    assert len(ticks) == len(set(ticks))
    assert sorted(event["detail"]["object"]["key"] for event in events("aws.s3")) == names[:20]

    # Whichever node is left carries on. Stopping one may repeat an Express start.
    assert [node.stop() for node in nodes[:2]] == [0, 0]
    run_a_while(names[20:])
    assert sorted(event["detail"]["object"]["key"] for event in events("aws.s3")) == names
    ticks = [event["time"] for event in events("aws.events")]
    assert express or len(ticks) == len(set(ticks))


def test_a_newer_schema_is_refused(postgres, serve, dandori):
    url = postgres.create()
    serve("--database", url, env=postgres.env).stop()
    postgres.sql(url, "INSERT INTO schema_versions VALUES (999)")
    refusal = dandori(
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--database",
        url,
        env=postgres.env,
        status=2,
    )
    assert "format 999" in refusal.stderr


def test_heavy_executions_cost_no_node_its_lease(cluster):
    nodes = cluster()
    copy = {"Type": "Pass", "Parameters": {"rows.$": "$.rows[?(@.n >= 0)]"}}
    machine = nodes[0].create(chain(*[copy] * 10))
    rows = [{"n": n} for n in range(5000)]
    executions = [nodes[n % 3].begin(machine, {"rows": rows}) for n in range(30)]
    assert all(nodes[0].wait(arn, 120)["status"] == "SUCCEEDED" for arn in executions)
    assert not any("lease" in node.log.read_text() for node in nodes)


@pytest.mark.parametrize(
    ("target", "name"),
    [(["--test", "contract"], "postgres"), (["--lib"], "faults_change_no_outcome_on_postgres")],
    ids=["the store's contract", "the simulator"],
)
def test_the_rust_tests_that_need_a_database_pass(postgres, target, name):
    command = ["cargo", "test", "--workspace", "--locked", *target, "--", "--ignored", name]
    env = os.environ | postgres.env | {"DANDORI_TEST_DATABASE": postgres.create()}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert f"{name} ... ok" in done.stdout, done.stdout + done.stderr
