"""`dandori serve` on a new data folder, and a thin client that adds little to what it times."""

import configparser
import http.client
import json
import socket
import time
from collections.abc import Callable
from typing import Self

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from .program import NOWHERE, Json, Program, megabytes
from .table import median

ROLE = "arn:aws:iam::123456789012:role/bench"


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


class Server(Program):
    verb = "serve"

    def __init__(
        self,
        *flags: str,
        config: str = "",
        s3: str = NOWHERE,
        function: str = "",
        slots: int = 0,
        only_on_workers: bool = False,
    ) -> None:
        """`function` is the one line of a Python function `f`, of which `slots` run at once."""
        if function:
            config += '\n[functions.f]\nruntime = "python"\nhandler = "f.handler"\n'
            config += f"concurrency = {slots}\n" if slots else ""
            config += "only_on_workers = true\n" if only_on_workers else ""
        super().__init__(config, s3)
        if function:
            (self.folder / "f.py").write_text(f"import time\ndef handler(event, _): {function}\n")
        self.flags, self.port, self.machines = flags, free_port(), 0
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        super().__exit__()

    def start(self, keyed: bool = False) -> None:
        """Start the process, and note how long it takes to give its first answer."""
        flags = [*self.flags, *([] if keyed else ["--no-auth"])]
        self.keyed, began = keyed, time.monotonic()
        self.process = self.spawn(self.verb, "--listen", self.address, *flags)
        while self.process.poll() is None:
            self.connection = http.client.HTTPConnection("127.0.0.1", self.port)
            try:
                self.connection.connect()
            except ConnectionError:
                time.sleep(0.001)
                continue
            self.fetch("GET", "/healthz") if keyed else self.call("ListStateMachines")
            self.start_seconds = time.monotonic() - began
            return
        raise RuntimeError((self.folder / "log").read_text())

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self, keyed: bool = False) -> None:
        self.kill()
        self.start(keyed)

    def megabytes(self, field: str = "VmRSS") -> int:
        return megabytes(self.process.pid, field)

    def fetch(self, method: str, path: str, body: str | None = None, headers: Json = None) -> bytes:
        self.connection.request(method, path, body, headers or {})
        response = self.connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{path}: {response.status} {answer[:500]!r}")
        return answer

    def page(self, path: str, body: Json = None) -> Callable[[], bytes]:
        """A request for REST or the console, ready to be sent."""
        key = (self.folder / "data/key").read_text().strip() if self.keyed else ""
        headers = {"Authorization": f"Bearer {key}"}
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
        return lambda: self.fetch(method, path, text, headers)

    def request(self, operation: str, **parameters: Json) -> Callable[[], bytes]:
        """A request for AWS's API, signed if it has to be, and ready to be sent."""
        body = json.dumps(parameters)
        headers = {
            "X-Amz-Target": f"AWSStepFunctions.{operation}",
            "Content-Type": "application/x-amz-json-1.0",
        }
        if self.keyed:
            profiles = configparser.ConfigParser()
            profiles.read(self.folder / "data/aws-config")
            profile = profiles["profile dandori"]
            keys = Credentials(profile["aws_access_key_id"], profile["aws_secret_access_key"])
            signed = AWSRequest("POST", self.url + "/", headers, body)
            SigV4Auth(keys, "states", profile["region"]).add_auth(signed)
            headers = dict(signed.headers)
        return lambda: self.fetch("POST", "/", body, headers)

    def call(self, operation: str, **parameters: Json) -> Json:
        return json.loads(self.request(operation, **parameters)())

    def create(self, definition: Json, kind: str = "STANDARD") -> str:
        self.machines += 1
        name, text = f"m{self.machines}", json.dumps(definition)
        made = self.call("CreateStateMachine", name=name, definition=text, roleArn=ROLE, type=kind)
        return str(made["stateMachineArn"])

    def starter(self, machine: str, data: Json) -> Callable[[], str]:
        """Starts an execution, and gives its ARN."""
        text = json.dumps(data, separators=(",", ":"))
        start = self.request("StartExecution", stateMachineArn=machine, input=text)
        return lambda: str(json.loads(start())["executionArn"])

    def begin(self, machine: str, data: Json) -> str:
        return self.starter(machine, data)()

    def finish(self, execution: str) -> Json:
        """The description of an execution once it has succeeded."""
        began, describe = (
            time.monotonic(),
            self.request("DescribeExecution", executionArn=execution),
        )
        while (found := json.loads(describe()))["status"] == "RUNNING":
            time.sleep(min((time.monotonic() - began) / 20, 0.1))
        if found["status"] != "SUCCEEDED":
            raise RuntimeError(f"{found['status']}: {found.get('error')}: {found.get('cause')}")
        return found

    def execute(self, machine: str, data: Json) -> Json:
        return self.finish(self.begin(machine, data))

    def time(self, definition: Json, data: Json) -> float:
        """How long an execution takes, from its start to being seen to have ended."""
        start = self.starter(self.create(definition), data)
        return median(lambda: self.finish(start()))
