"""Runs a Lambda handler, taking its calls from the socket given as standard input."""

from __future__ import annotations

import decimal
import importlib
import json
import logging
import marshal
import os
import socket
import struct
import sys
import time
import traceback
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

# Lambda leaves letters outside ASCII unescaped from python3.12 on.
MINOR_VERSION = os.environ.get("AWS_EXECUTION_ENV", "").partition("python3.")[2]
ENCODER = json.JSONEncoder(ensure_ascii=not MINOR_VERSION.isdigit() or int(MINOR_VERSION) < 12)

LENGTHS = struct.Struct(">II")

FUNCTION = {
    "function_name": os.environ["AWS_LAMBDA_FUNCTION_NAME"],
    "function_version": os.environ["AWS_LAMBDA_FUNCTION_VERSION"],
    "memory_limit_in_mb": os.environ["AWS_LAMBDA_FUNCTION_MEMORY_SIZE"],
    "log_group_name": os.environ["AWS_LAMBDA_LOG_GROUP_NAME"],
    "log_stream_name": os.environ["AWS_LAMBDA_LOG_STREAM_NAME"],
}


class LambdaContext:
    """The handler's second argument."""

    def __init__(self, call: dict[str, Any]) -> None:
        # Handlers log `vars(context)`, so none of these belongs to the class.
        vars(self).update(FUNCTION)
        self.identity = SimpleNamespace(cognito_identity_id=None, cognito_identity_pool_id=None)
        self.tenant_id = None
        self.client_context = client_context(call["clientContext"])
        self.aws_request_id = call["requestId"]
        self.invoked_function_arn = call["arn"]
        self._deadline_ms: int = call["deadlineMs"]

    def get_remaining_time_in_millis(self) -> int:
        return max(0, self._deadline_ms - int(time.time() * 1000))

    def log(self, message: object) -> None:
        sys.stdout.write(str(message))

    def w3c(self) -> dict[str, str]:
        return {}


def client_context(text: str | None) -> SimpleNamespace | None:
    if text is None:
        return None
    given = json.loads(text)
    client = given.get("client") and SimpleNamespace(**given["client"])
    return SimpleNamespace(custom=given.get("custom"), env=given.get("env"), client=client)


class RequestFilter(logging.Filter):
    """Gives log records the fields that formats written for Lambda name."""

    request_id = ""

    def filter(self, record: logging.LogRecord) -> bool:
        vars(record).update(aws_request_id=self.request_id, tenant_id=None)
        return True


class Server:
    """Each frame is the lengths of a JSON head and of a body, and then those two."""

    def __init__(self) -> None:
        self.socket = socket.socket(fileno=os.dup(0))
        self.reader = self.socket.makefile("rb")
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)

    def send(self, word: bytes, body: bytes = b"") -> None:
        head = b'"%s"' % word
        self.socket.sendall(LENGTHS.pack(len(head), len(body)) + head + body)

    def next_call(self) -> tuple[dict[str, Any], bytes]:
        lengths = self.reader.read(LENGTHS.size)
        if not lengths:
            sys.exit()
        head_bytes, event_bytes = LENGTHS.unpack(lengths)
        return json.loads(self.reader.read(head_bytes).decode()), self.reader.read(event_bytes)


class RuntimeFault(Exception):
    """A failure that Lambda reports under a `Runtime.` name of its own."""

    def __init__(self, name: str, message: str, trace: str | None = None) -> None:
        super().__init__(message)
        self.name = f"Runtime.{name}"
        self.trace = [trace] if trace else []


def describe(error: Exception, request_id: str) -> bytes:
    traceback.print_exc()
    if isinstance(error, RuntimeFault):
        name, trace = error.name, error.trace
    else:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [(f.filename, f.lineno or 0, f.name, f.line) for f in frames if f[0] != "<string>"]
        name, trace = type(error).__name__, traceback.format_list(theirs)
    return encode(
        {
            "errorMessage": str(error),
            "errorType": name,
            "requestId": request_id,
            "stackTrace": trace,
        }
    )


def load(handler: str) -> Callable[[Any, LambdaContext], Any]:
    path, _, name = handler.rpartition(".")
    if path.partition(".")[0] in sys.builtin_module_names:
        message = f"Cannot use built-in module {path} as a handler module"
        raise RuntimeFault("BuiltInModuleConflict", message)
    try:
        module = importlib.import_module(path.replace("/", "."))
    except ImportError as error:
        message = f"Unable to import module '{path}': {error}"
        raise RuntimeFault("ImportModuleError", message) from error
    except SyntaxError as error:
        message = f"Syntax error in module '{path}': {error}"
        place = f'  File "{error.filename}" Line {error.lineno}\n    {error.text}'
        raise RuntimeFault("UserCodeSyntaxError", message, place) from error
    if not hasattr(module, name):
        raise RuntimeFault("HandlerNotFound", f"Handler '{name}' missing on module '{path}'")
    function: Callable[[Any, LambdaContext], Any] = getattr(module, name)
    return function


def encode(value: Any) -> bytes:
    try:
        # `json` would take a named tuple for a list. `marshal` is the quickest way to learn that
        # a value holds none, as it refuses all but the built-in types themselves.
        marshal.dumps(value)
        text = ENCODER.encode(value)
    except (TypeError, ValueError):
        text = spell(value, ())
    return text.encode(errors="backslashreplace")


def spell(value: Any, parents: tuple[int, ...]) -> str:
    """JSON with what Lambda adds: exact decimals, bytes as text, and named tuples as objects."""
    if isinstance(value, decimal.Decimal):
        return str(value)
    if id(value) in parents:
        raise ValueError("Circular reference detected")
    parents += (id(value),)
    value = value._asdict() if hasattr(value, "_asdict") else as_text(value)
    if isinstance(value, dict):
        fields = [spell_key(key) + spell(item, parents) for key, item in value.items()]
        return "{" + ", ".join(fields) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join([spell(item, parents) for item in value]) + "]"
    return ENCODER.encode(value)


def spell_key(key: object) -> str:
    """A key and its colon, by the rules that `json` has for keys that are not text."""
    return ENCODER.encode({as_text(key): 0})[1 : -len("0}")]


def as_text(value: object) -> object:
    return value.decode() if isinstance(value, bytes) else value


def response(result: object) -> bytes:
    try:
        return result if isinstance(result, bytes) else encode(result)
    except Exception as error:
        raise RuntimeFault("MarshalError", f"Unable to marshal response: {error}") from error


def set_up_logging() -> RequestFilter:
    logging.basicConfig(format="[%(levelname)s] %(message)s")
    level = logging.getLevelName(os.environ.get("AWS_LAMBDA_LOG_LEVEL", "").upper())
    if isinstance(level, int):
        logging.root.setLevel(level)
    request = RequestFilter()
    logging.root.handlers[0].addFilter(request)
    return request


def main() -> None:
    server = Server()
    sys.path.insert(0, os.environ["LAMBDA_TASK_ROOT"])
    request = set_up_logging()
    try:
        handler = load(os.environ["_HANDLER"])
    except Exception as error:
        server.send(b"error", describe(error, ""))
        return
    server.send(b"ready")
    while True:
        call, event = server.next_call()
        request.request_id = call["requestId"]
        os.environ["_X_AMZN_TRACE_ID"] = call["traceId"]
        try:
            result = handler(json.loads(event), LambdaContext(call))
            outcome, body = b"result", response(result)
        except Exception as error:
            outcome, body = b"error", describe(error, call["requestId"])
        server.send(outcome, body)


if __name__ == "__main__":
    main()
