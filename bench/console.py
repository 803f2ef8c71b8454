"""The console's catalog pages, with 10,000 datasets and a folder of 1M subfolders."""

import gzip
import hashlib
import json
import tempfile
import time
from pathlib import Path

from .server import Server
from .table import Rows, Table, duration, median, seconds

DAYS = 14
PAGES = (
    "/datasets",
    "/datasets?search=0042&sort=objects",
    "/dataset?name=wide",
    "/folders?prefix=wide/",
    "/folders?prefix=wide/0999999/",
    "/changes",
    "/cost",
    "/fit?datasets=wide&capacity=1PB",
    "/checks",
)


def write_report(folder: Path, day: int) -> Path:
    """One day's CSV inventory report. Only the last has the wide folder."""
    keys = [f"set-{number:05}/file" for number in range(10_000)]
    keys += [f"wide/{number:07}/file" for number in range(1_000_000 if day == DAYS - 1 else 1)]
    rows = "".join(f'"big","{key}","{1000 + day + row}"\n' for row, key in enumerate(keys))
    data = gzip.compress(rows.encode(), 1)
    (folder / f"{day}.csv.gz").write_bytes(data)
    file = {"key": f"{day}.csv.gz", "size": len(data), "MD5checksum": hashlib.md5(data).hexdigest()}
    manifest = {
        "sourceBucket": "big",
        "destinationBucket": "arn:aws:s3:::reports",
        "version": "2016-11-30",
        "creationTimestamp": str(int(time.time() - (DAYS - day) * 86_400) * 1000),
        "fileFormat": "CSV",
        "fileSchema": "Bucket, Key, Size",
        "files": [file],
    }
    path = folder / str(day) / "manifest.json"
    path.parent.mkdir()
    path.write_text(json.dumps(manifest))
    return path.relative_to(folder)


def pages() -> Rows:
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(config=f"[buckets]\nreports = {json.dumps(folder)}") as server,
    ):
        for day in range(DAYS):
            request = {"location": f"s3://reports/{write_report(Path(folder), day)}"}
            server.page("/api/v1/catalog/refresh", request)()
        for path in PAGES:
            get = server.page(path)
            yield [f"`{path}`", duration(seconds(get)), duration(median(get))]


TABLE = Table(("Page", "The first time", "Afterwards"), [pages])
