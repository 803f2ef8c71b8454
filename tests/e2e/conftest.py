"""Fixtures for tests that drive the real binary. Everything they start listens on loopback."""

import itertools
import json
import os
import socket
import ssl
import subprocess
import sys
import time
import urllib.error
import urllib.request
from hashlib import sha256
from pathlib import Path

import boto3
import pytest
from botocore.config import Config

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("DANDORI_BIN", ROOT / "target/debug/dandori")).resolve()
SHARED = Path(os.environ.get("DANDORI_SHARED", ROOT.parent / "shared")).resolve()
RELEASED = os.environ.get("DANDORI_RELEASED")
ROLE = "arn:aws:iam::123456789012:role/test"

# No test may find real credentials, a metadata service, a proxy or its user's own server.
for variable in list(os.environ):
    if variable.startswith(("AWS_", "DANDORI_", "SFN_")) or variable.lower().endswith("_proxy"):
        del os.environ[variable]
os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_REGION="us-east-1",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_DISABLE_HOST_PREFIX_INJECTION="true",
)


def eventually(probe, seconds=20):
    """The first true value of `probe()`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"nothing came of {probe} in {seconds} s"
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Server:
    """`dandori serve`, run in `folder` (so that its dandori.toml counts) on `folder/data`."""

    def __init__(self, folder, args, env, verb="serve", binary=BINARY, trust=None):
        self.verb, self.binary = verb, binary
        self.trust = trust and str(trust)  # The certificate of a server that has TLS.
        self.folder, self.args, self.env = folder, [str(arg) for arg in args], env or {}
        self.data, self.log = folder / "data", folder / "serve.log"
        self.port, self.names = 0, itertools.count()

    def start(self):
        """Start, or start again on the same data and port."""
        announced = self.data / "server.url"
        announced.unlink(missing_ok=True)
        address = f"127.0.0.1:{self.port}"
        command = [self.binary, self.verb, "--data", self.data, "--listen", address]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command + self.args,
                cwd=self.folder,
                env=os.environ | self.env,
                stdout=log,
                stderr=log,
            )

        def url():
            assert self.process.poll() is None, self.log.read_text()
            return announced.exists() and announced.read_text().strip()

        self.url = eventually(url)
        self.port = int(self.url.rsplit(":", 1)[1])
        key = self.data / "key"
        self.key = key.read_text().strip() if key.exists() else "none"
        self.sfn = self.client()
        return self

    def client(self, key=None, **options):
        """A boto3 Step Functions client that does not retry."""
        key = key or self.key
        return boto3.client(
            "stepfunctions",
            endpoint_url=self.url,
            verify=self.trust,
            aws_access_key_id=self.key_id(key),
            aws_secret_access_key=key,
            config=Config(retries={"total_max_attempts": 1}, read_timeout=70, **options),
        )

    @staticmethod
    def key_id(key):
        return "DANDORI" + sha256(f"dandori id {key}".encode()).hexdigest()[:13].upper()

    def http(self, path, body=None, method=None, headers=None):
        """(status, parsed JSON or text) of a request that carries the key."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        usual = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        headers = {name: value for name, value in (usual | (headers or {})).items() if value}
        request = urllib.request.Request(self.url + path, body, headers, method=method)
        tls = self.trust and ssl.create_default_context(cafile=self.trust)
        try:
            response = urllib.request.urlopen(request, timeout=70, context=tls)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            text = response.read().decode()
            is_json = "json" in response.headers.get("Content-Type", "")
            return response.status, json.loads(text) if is_json else text

    def create(self, definition, name=None, **options):
        """Create a state machine and return its ARN."""
        text = definition if isinstance(definition, str) else json.dumps(definition)
        name = name or f"machine-{next(self.names)}"
        made = self.sfn.create_state_machine(name=name, definition=text, roleArn=ROLE, **options)
        return made["stateMachineArn"]

    def begin(self, machine, input=None, **options):
        """Start an execution and return its ARN."""
        text = json.dumps({} if input is None else input)
        started = self.sfn.start_execution(stateMachineArn=machine, input=text, **options)
        return started["executionArn"]

    def wait(self, execution, seconds=20):
        """DescribeExecution, once it has ended."""

        def ended():
            described = self.sfn.describe_execution(executionArn=execution)
            return described["status"] != "RUNNING" and described

        return eventually(ended, seconds)

    def execute(self, definition, input=None):
        """Create, start and wait."""
        return self.wait(self.begin(self.create(definition), input))

    def history(self, execution):
        pages = self.sfn.get_paginator("get_execution_history").paginate(executionArn=execution)
        return [event for page in pages for event in page["events"]]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """SIGTERM; returns the exit status."""
        self.process.terminate()
        return self.process.wait(30)


@pytest.fixture(scope="session")
def binary():
    return BINARY


@pytest.fixture(scope="session")
def shared():
    """The folder of outside corpora."""
    if not (SHARED / "conformance/cases").is_dir():
        pytest.skip("needs outside corpora: set DANDORI_SHARED")
    return SHARED


@pytest.fixture(scope="session")
def released():
    """The binary of the last release."""
    if not RELEASED:
        pytest.skip("needs the last release's binary: set DANDORI_RELEASED")
    return RELEASED


@pytest.fixture
def dandori(tmp_path):
    """Runs a command in `tmp_path`, on the data folder of `serve()`, and checks its exit status."""

    def run(*args, status=0, env=None, cwd=tmp_path, input=None, timeout=60):
        done = subprocess.run(
            [BINARY, *map(str, args)],
            cwd=cwd,
            env=os.environ | {"DANDORI_DATA": str(tmp_path / "data")} | (env or {}),
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def serve(tmp_path):
    """Starts servers: `serve("--limits", "relaxed", config="TOML text", env={...})`."""
    servers = []

    def start(*args, config=None, env=None, folder=tmp_path, **options):
        folder.mkdir(exist_ok=True)
        if config is not None:
            (folder / "dandori.toml").write_text(config)
        servers.append(Server(folder, args, env, **options))
        return servers[-1].start()

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def server(serve):
    """A server with the default settings."""
    return serve()


@pytest.fixture(scope="module")
def browser():
    from browsing import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def new_page(browser):
    """Opens a page for each user. An error in its script fails the test."""
    from browsing import open_page

    pages, faults = [], []

    def new():
        pages.append(open_page(browser, faults))
        return pages[-1]

    yield new
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture(scope="module")
def site(request, tmp_path_factory):
    """Two nodes, `site.nodes`, on one PostgreSQL and over TLS, which a module's tests share.

    The module's `SITE_FILES` are written beside the configuration, which ends in its `SITE_CONFIG`.
    """
    from browsing import Site

    folder = tmp_path_factory.mktemp("site")
    for name, text in getattr(request.module, "SITE_FILES", {}).items():
        (folder / name).write_text(text)
    with Site(folder, getattr(request.module, "SITE_CONFIG", "")) as site:
        yield site


@pytest.fixture
def node(site):
    return site.nodes[0]


@pytest.fixture
def user(page, node):
    """A page that is logged in to `node`, from 100 ms away."""
    from browsing import far_user

    return far_user(page, node)


class Moto:
    def __init__(self, url):
        self.url = url
        self.env = {"AWS_ENDPOINT_URL": url}

    def client(self, service):
        return boto3.client(service, endpoint_url=self.url)


@pytest.fixture(scope="session")
def moto():
    """One stand-in for AWS that all tests share, so give resources names of their own."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def listening():
        assert process.poll() is None, "moto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        eventually(listening, 60)
        yield Moto(f"http://127.0.0.1:{port}")
    finally:
        process.kill()
        process.wait()
