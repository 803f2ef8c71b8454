"""Time a release build, beside its peers where they are available, and print tables of figures.

    python -m bench [--write | --against BINARY] [TABLE | TABLE.CASE]...

$DANDORI_BIN is the binary, and $DANDORI_RELEASED is that of 0.1.0, which two targets are measured
against. Reports are generated once, into $DANDORI_REPORTS, and peers are installed in target/bench.
The table `largest` runs only when named, since its reports take 20 GB. So does `sync`,
which needs conda-forge's minio-server, s5cmd and rclone on the PATH.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from . import (
    access,
    apps,
    authoring,
    catalog,
    console,
    distance,
    interfaces,
    items,
    limits,
    neighbours,
    peers,
    sync,
    targets,
    throughput,
    workers,
    workflows,
)
from .program import ROOT, using
from .table import Case, Rows, Table, line

PAGE = ROOT / "docs/performance.md"
USUAL = {
    "targets": targets.TABLE,
    "peers": peers.TABLE,
    "postgres": peers.POSTGRES,
    "throughput": throughput.TABLE,
    "workers": workers.TABLE,
    "neighbours": neighbours.TABLE,
    "access": access.TABLE,
    "distance": distance.TABLE,
    "workflows": workflows.TABLE,
    "items": items.TABLE,
    "interfaces": interfaces.TABLE,
    "authoring": authoring.TABLE,
    "apps": apps.TABLE,
    "catalog": catalog.TABLE,
    "console": console.TABLE,
    "limits": limits.TABLE,
}
TABLES = USUAL | {"largest": limits.LARGEST, "sync": sync.TABLE}


def rows_of(binary: Path, case: Case) -> Rows:
    """The case as another binary runs it. That one may be unable to."""
    try:
        with using(binary):
            for work, *cells in case():
                yield [f"{work} (other binary)", *cells]
    except (OSError, RuntimeError) as error:
        print(f"{binary} failed at {case.__name__}: {error}", file=sys.stderr)


def lines(table: Table, only: str, other: Path | None) -> Iterator[str]:
    yield from table.head()
    for case in table.cases:
        if only in ("", case.__name__):
            yield from map(line, case())
            yield from map(line, rows_of(other, case) if other else [])


def measure(table: Table, only: str, other: Path | None) -> str:
    """Print each line as it comes, and return them all."""
    markdown = ""
    for text in lines(table, only, other):
        print(text, flush=True)
        markdown += text + "\n"
    print()
    return markdown


def publish(name: str, markdown: str) -> None:
    """Replace the table that follows the comment with this name."""
    place = rf"(<!-- bench {name} -->\n)(\|.*\n)*"
    text, found = re.subn(place, lambda old: old[1] + markdown, PAGE.read_text())
    if found != 1:
        raise SystemExit(f"{PAGE} has no place for the table {name}")
    PAGE.write_text(text)


def main() -> None:
    cases = [f"{name}.{case.__name__}" for name, table in TABLES.items() for case in table.cases]
    parser = argparse.ArgumentParser(
        "python -m bench",
        description=__doc__,
        epilog="\n  ".join(["cases:", *cases]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="TABLE")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--against", type=Path, metavar="BINARY", help="run each case on it too")
    choice.add_argument("--write", action="store_true", help=f"put whole tables in {PAGE.name}")
    args = parser.parse_args()
    if unknown := set(args.names) - {*TABLES, *cases}:
        parser.error(f"no such table or case: {', '.join(unknown)}")
    for wanted in args.names or USUAL:
        name, _, case = wanted.partition(".")
        markdown = measure(TABLES[name], case, args.against)
        if args.write and not case:
            publish(name, markdown)


main()
