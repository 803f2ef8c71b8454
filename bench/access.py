"""What keys, scopes and the audit trail cost."""

import hmac
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from hashlib import sha256

from .load import Load
from .server import Server
from .table import Row, Rows, Table, per_second
from .throughput import chain_load

KEY = '[[server.keys]]\nfile = "team.key"\nrole = "operator"\nmachines = ["m*"]\n'
ROUNDS = 5


def signing(secret: str) -> str:
    """What `loadgen/src/sign.rs` needs to sign with this key for the next five minutes."""
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope, key = [now[:8], "us-east-1", "states", "aws4_request"], f"AWS4{secret}".encode()
    for part in scope:
        key = hmac.digest(key, part.encode(), "sha256")
    name = "DANDORI" + sha256(f"dandori id {secret}".encode()).hexdigest()[:13].upper()
    return f"{now} {name}/{'/'.join(scope)} {key.hex()}"


def compare(work: str, make_load: Callable[[Server], Load]) -> Row:
    """AWS's clients sign whether or not the server checks, so both loads do. They take turns."""
    with Server() as plain, Server(config=KEY) as keyed:
        loads = [make_load(plain), make_load(keyed)]
        keyed.restart(keyed=True)
        secret = (keyed.folder / "team.key").read_text().strip()
        loads = [replace(load, signing=signing(secret), seconds=2) for load in loads]
        _warm_up, *rounds = ([load.run().rate for load in loads] for _ in range(ROUNDS + 1))
    without, with_keys = map(statistics.median, zip(*rounds, strict=True))
    return [work, per_second(without), per_second(with_keys), f"{with_keys / without:.0%}"]


def steps() -> Rows:
    yield compare("Ten Pass states", chain_load)


TABLE = Table(("Work", "With `--no-auth`", "With a scoped key and the audit", "Share"), [steps])
