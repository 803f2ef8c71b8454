"""What tests of the console share. The fixtures `page`, `new_page` and `site` are in conftest."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlencode

from conftest import BINARY, Server, eventually
from playwright.sync_api import expect, sync_playwright
from postgres import Postgres

AXE = Path(__file__).parent / "node_modules/axe-core/axe.min.js"
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LATENCY_MS = 100

expect.set_options(timeout=20_000)


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


def open_page(browser, faults):
    """A page with cookies and storage of its own. Its script's errors are added to `faults`."""
    page = browser.new_page(ignore_https_errors=True)

    def note(message):
        # A refusal that a test provokes, or a server that it ends, is logged as a failed load.
        if message.type == "error" and not re.search("status of 4|ERR_CONNECTION", message.text):
            faults.append(message.text)

    page.on("console", note)
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    return page


class Site:
    """Two nodes on one PostgreSQL, which serve over TLS. `folder` holds their configuration."""

    def __init__(self, folder, config):
        self.folder, self.config = folder, config

    def __enter__(self):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        names = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        command = f"openssl {request} {names} -keyout key.pem -out chain.pem".split()
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        tls = '[server]\ntls = { certificate = "chain.pem", key = "key.pem" }\n'
        (self.folder / "dandori.toml").write_text(tls + self.config)
        with ExitStack() as stack:
            postgres = stack.enter_context(Postgres())
            url, self.nodes = postgres.create(), []
            for name in ("first", "second"):
                (self.folder / name).mkdir()
                args = ["--database", url, "--config", self.folder / "dandori.toml"]
                trust = self.folder / "chain.pem"
                self.nodes.append(Server(self.folder / name, args, postgres.env, trust=trust))
                stack.callback(self.nodes[-1].start().kill)
            eventually(lambda: postgres.sql(url, "SELECT count(DISTINCT node) FROM leases") == "2")
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def run(self, *args):
        """Runs a command on the first node's data folder."""
        command = [BINARY, "--data", self.nodes[0].data, *args]
        env = os.environ | {"SSL_CERT_FILE": self.nodes[0].trust}
        subprocess.run(command, cwd=self.folder, env=env, check=True, capture_output=True)


def slow_down(page, milliseconds=LATENCY_MS):
    """Has every request of the page take at least this long."""
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    speeds = {"downloadThroughput": -1, "uploadThroughput": -1}
    session.send(
        "Network.emulateNetworkConditions", {"offline": False, "latency": milliseconds} | speeds
    )


def far_user(page, server):
    """Logs in to `server` from 100 ms away, and returns the page."""
    log_in(page, server)
    slow_down(page)
    return page


def log_in(page, server):
    page.goto((server.data / "console.url").read_text().strip())


def visit(page, server, path, **query):
    page.goto(f"{server.url}{path}?{urlencode(query)}")


def click(page, name, role="link"):
    page.get_by_role(role, name=name, exact=True).first.click()


def expect_status(page, status):
    expect(page.locator("#heading .badge").first).to_have_text(status)


def audit(page, theme="light"):
    page.emulate_media(color_scheme=theme)
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    serious = [finding for finding in found if finding["impact"] in ("serious", "critical")]
    assert not serious, [(finding["id"], finding["nodes"][0]["html"]) for finding in serious]
