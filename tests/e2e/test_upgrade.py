"""What the last release stored, when it was killed in the middle of its work, goes on here."""

import random
import time

import pytest
from conftest import BINARY, eventually
from ledger import Ledger
from postgres import Postgres


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        # The last release has no other way to trust a private authority.
        server.env["SSL_CERT_FILE"] = str(server.authority)
        yield server


def histories(ledger, executions):
    pages = (
        ledger.call("GetExecutionHistory", executionArn=arn, maxResults=1000) for arn in executions
    )
    return [page["events"] for _, page in pages]


def upgrade_under_load(ledger, nodes):
    """Kills the old nodes at work, and the new ones twice while they take the store over."""
    ledger.begin(nodes)
    time.sleep(3)
    executions = list(ledger.acknowledged)
    before = histories(ledger, executions)
    assert ledger.running()
    for node in nodes:
        node.kill()
    for _ in range(2):
        for node in nodes:
            node.binary = BINARY
            node.start()
            time.sleep(random.uniform(0, 0.3))
            node.kill()
    for node in nodes:
        node.start()
    ledger.audit()
    for old, new in zip(before, histories(ledger, executions), strict=True):
        assert new[: len(old)] == old


def test_work_in_flight_on_sqlite_finishes_with_its_history(released, serve):
    with Ledger() as ledger:
        upgrade_under_load(ledger, [serve("--no-auth", env=ledger.env, binary=released)])


def test_work_in_flight_on_postgres_finishes_with_its_history(released, serve, postgres, tmp_path):
    url = postgres.create()
    with Ledger() as ledger:
        options = {"env": postgres.env | ledger.env, "binary": released}
        nodes = [
            serve("--no-auth", "--database", url, folder=tmp_path / name, **options)
            for name in ("first", "second")
        ]
        eventually(lambda: postgres.sql(url, "SELECT count(DISTINCT node) FROM leases") == "2")
        upgrade_under_load(ledger, nodes)


def test_old_and_new_nodes_never_share_a_database(released, serve, dandori, postgres, tmp_path):
    url = postgres.create()
    old = serve("--database", url, env=postgres.env, binary=released, folder=tmp_path / "old")
    arguments = ["serve", "--listen", "127.0.0.1:0", "--database", url]
    assert "stop them all" in dandori(*arguments, env=postgres.env, status=2).stderr
    old.stop()
    serve("--database", url, env=postgres.env)
    with pytest.raises(AssertionError, match=r"the store has format \d"):
        old.start()
