"""A Distributed Map's readers and writers, on a folder and on a distant S3."""

import gzip
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import pyarrow
import pyarrow.csv
import pyarrow.parquet

from . import reports, slow_s3
from .machines import PASS, distributed, reader
from .program import Json
from .server import Server
from .table import GROWTH_COLUMNS, Rows, Table, Times, growths, median

BUCKET = reports.BUCKET
COUNT = PASS | {"Parameters": {"n.$": "States.ArrayLength($.Items)"}, "OutputPath": "$.n"}
FILES_PER_FOLDER = 500
PARTS = 20


def near(folder: Path) -> Server:
    """A server to which the folder is a bucket."""
    return Server(config=f"[buckets]\n{BUCKET} = {json.dumps(str(folder))}")


def near_and_far(folder: Path, time: Callable[[Server], dict[str, float]]) -> dict[str, Times]:
    with near(folder) as server:
        local = time(server)
    with slow_s3.serving(folder) as url, Server(s3=url) as server:
        far = time(server)
    return {work: [local[work], far[work]] for work in local}


def reading(server: Server, source: Json, items: int) -> float:
    """The time to hand out all items in batches, whose sizes must add up."""
    batcher = {"MaxItemsPerBatch": 500}
    machine = server.create(distributed(COUNT, ItemReader=source, ItemBatcher=batcher))

    def read() -> None:
        if sum(json.loads(server.execute(machine, {})["output"])) != items:
            raise RuntimeError(f"wrong count from {source}")

    return median(read)


def read_all(folder: Path, sources: dict[str, Json], items: int) -> dict[str, Times]:
    return near_and_far(
        folder, lambda server: {work: reading(server, it, items) for work, it in sources.items()}
    )


def listing(prefix: str, **config: Json) -> Json:
    return {
        "Resource": "arn:aws:states:::s3:listObjectsV2",
        "Parameters": {"Bucket": BUCKET, "Prefix": prefix},
    } | ({"ReaderConfig": config} if config else {})


def write_rows(folder: Path, count: int) -> None:
    rows = [{"id": n, "name": f"clip {n:07}", "score": n / 7} for n in range(count)]
    table, lines = pyarrow.Table.from_pylist(rows), [json.dumps(row) + "\n" for row in rows]
    pyarrow.csv.write_csv(table, folder / "rows.csv")
    pyarrow.parquet.write_table(table, folder / "rows.parquet")
    (folder / "rows.csv.gz").write_bytes(gzip.compress((folder / "rows.csv").read_bytes(), 1))
    (folder / "rows.json").write_text(json.dumps(rows))
    packed = pyarrow.compress("".join(lines).encode(), "zstd", asbytes=True)
    (folder / "rows.jsonl.zst").write_bytes(packed)
    (folder / "parts").mkdir()
    for part in range(PARTS):
        (folder / f"parts/{part}.jsonl").write_text("".join(lines[part::PARTS]))
    urls = [f"s3://{BUCKET}/parts/{part}.jsonl\n" for part in range(PARTS)]
    (folder / "manifest.csv").write_text("".join(urls))


def files() -> Rows:
    csv = {"InputType": "CSV", "CSVHeaderLocation": "FIRST_ROW"}
    sources = {
        "CSV": reader(BUCKET, "rows.csv", **csv),
        "CSV with gzip": reader(BUCKET, "rows.csv.gz", **csv),
        "JSON": reader(BUCKET, "rows.json", InputType="JSON"),
        "JSONL with zstd": reader(BUCKET, "rows.jsonl.zst", InputType="JSONL"),
        "Parquet": reader(BUCKET, "rows.parquet", InputType="PARQUET"),
        f"Athena's manifest of {PARTS} files": reader(
            BUCKET, "manifest.csv", InputType="JSONL", ManifestType="ATHENA_DATA"
        ),
        f"A flattened listing of {PARTS} files": listing(
            "parts/", InputType="JSONL", Transformation="LOAD_AND_FLATTEN"
        ),
    }

    def measure(count: int) -> dict[str, Times]:
        with tempfile.TemporaryDirectory() as folder:
            write_rows(Path(folder), count)
            return read_all(Path(folder), sources, count)

    yield from growths((100, 50_000, 500_000), measure)


def inventories() -> Rows:
    def measure(objects: int) -> dict[str, Times]:
        times: dict[str, Times] = {}
        for name, kind in (("CSV", "csv"), ("Parquet", "driving"), ("ORC", "orc")):
            day = reports.days(kind, objects)[0]
            source = reader(BUCKET, day.key, ManifestType="S3_INVENTORY")
            times |= read_all(day.folder, {f"An inventory in {name}": source}, day.objects)
        return times

    yield from growths((100, 50_000, 500_000), measure)


def write_tree(folder: Path, count: int) -> None:
    for number in range(count):
        path = folder / f"tree/{number // FILES_PER_FOLDER}/{number}.bin"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def listings() -> Rows:
    def measure(count: int) -> dict[str, Times]:
        with tempfile.TemporaryDirectory() as folder:
            write_tree(Path(folder), count)
            return read_all(Path(folder), {"A listing": listing("tree/")}, count)

    yield from growths((100, 10_000, 100_000), measure)


def writers() -> Rows:
    def writing(transformation: str, kind: str) -> Json:
        writer = {
            "Resource": "arn:aws:states:::s3:putObject",
            "Parameters": {"Bucket": BUCKET, "Prefix": "results"},
            "WriterConfig": {"Transformation": transformation, "OutputType": kind},
        }
        return distributed(PASS | {"Result": [1, 2]}, ResultWriter=writer)

    def measure(children: int) -> dict[str, Times]:
        machines = {
            "Writing children's details as JSON": writing("NONE", "JSON"),
            "Writing flattened outputs as JSONL": writing("FLATTEN", "JSONL"),
        }
        with tempfile.TemporaryDirectory() as folder:
            return near_and_far(
                Path(folder),
                lambda server: {w: server.time(it, [0] * children) for w, it in machines.items()},
            )

    yield from growths((10, 5000, 50_000), measure)


TABLE = Table(GROWTH_COLUMNS, [files, inventories, listings, writers])
