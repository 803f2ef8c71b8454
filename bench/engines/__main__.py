"""Time one query, without the engine's start, and print its seconds and the most memory as JSON.

python -m bench.engines {chdb,duckdb} {datasets,folders,changes,none} FOLDER
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from ..program import megabytes
from ..table import seconds
from .report import Report


def start(name: str) -> Any:
    """Each is imported only here, so that neither's memory counts against the other."""
    if name == "chdb":
        from .clickhouse import ClickHouse

        return ClickHouse()
    from .duck import DuckDB

    return DuckDB()


def main() -> None:
    name, question, folder = sys.argv[1:]
    engine = start(name)
    reports = [Report(Path(folder), day) for day in range(2 if question == "changes" else 1)]
    query = getattr(engine, question)(*reports)
    taken = seconds(lambda: engine.run(query))
    print(json.dumps([taken, megabytes(os.getpid(), "VmHWM")]))


main()
