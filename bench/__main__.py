"""Time a release build, beside its peers where they are available, and print tables of figures.

    python -m bench [--write] [TABLE | TABLE.CASE]...

$DANDORI_BIN is the binary, and $DANDORI_SHARED the folder with the load generator, the report
generator and the peers' set-up. Reports are generated once, into $DANDORI_REPORTS. Two tables run
only when named: `postgres`, on the empty database $DANDORI_DATABASE, and `largest`, whose reports
take 20 GB.
"""

import argparse
import re

from . import authoring, catalog, console, interfaces, items, limits, peers, workflows
from .program import ROOT
from .table import Table

PAGE = ROOT / "docs/performance.md"
USUAL = {
    "peers": peers.TABLE,
    "workflows": workflows.TABLE,
    "items": items.TABLE,
    "interfaces": interfaces.TABLE,
    "authoring": authoring.TABLE,
    "catalog": catalog.TABLE,
    "console": console.TABLE,
    "limits": limits.TABLE,
}
TABLES = USUAL | {"postgres": peers.POSTGRES, "largest": limits.LARGEST}


def measure(table: Table, case: str) -> str:
    """Print each line as it comes, and return them all."""
    lines = []
    for line in table.lines(case):
        print(line, flush=True)
        lines.append(line + "\n")
    print()
    return "".join(lines)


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
    parser.add_argument("--write", action="store_true", help=f"put whole tables in {PAGE.name}")
    args = parser.parse_args()
    if unknown := set(args.names) - {*TABLES, *cases}:
        parser.error(f"no such table or case: {', '.join(unknown)}")
    for wanted in args.names or USUAL:
        name, _, case = wanted.partition(".")
        markdown = measure(TABLES[name], case)
        if args.write and not case:
            publish(name, markdown)


main()
