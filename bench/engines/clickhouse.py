"""The questions in ClickHouse's SQL, run by chdb, for reports that have no old versions."""

import os
from typing import Any

from chdb.session import Session

from .report import DATASET_PATTERN, Report, diff, quote

USED = ("key", "size", "e_tag", "storage_class")


class ClickHouse:
    def __init__(self) -> None:
        self.session = Session()
        # Its start is no part of a query's time.
        self.run("SELECT 1")

    def run(self, query: str) -> Any:
        threads = len(os.sched_getaffinity(0))
        settings = f"SETTINGS max_threads = {threads}, max_parsing_threads = {threads}"
        return self.session.query(f"{query} {settings}", "ArrowTable")

    def objects(self, report: Report) -> str:
        names = ",".join(map(os.path.basename, report.files))
        several = f"{os.path.dirname(report.files[0])}/{{{names}}}"
        path = several if len(report.files) > 1 else report.files[0]
        types = report.types("String", "Int64", "Bool")
        read = report.columns if report.format == "CSV" else USED
        schema = ", ".join(f"{column} {types[column]}" for column in read)
        return f"(SELECT {', '.join(USED)} FROM file({quote(path)}, {report.format}, '{schema}'))"

    def datasets(self, report: Report) -> str:
        return f"""
            SELECT extract(path, '{DATASET_PATTERN}') AS dataset, storage_class,
                   sum(n) AS objects, sum(b) AS bytes
            FROM (SELECT left(key, length(substringIndex(key, '/', 2)) + 1) AS path, storage_class,
                         count() AS n, sum(size) AS b
                  FROM {self.objects(report)} GROUP BY path, storage_class)
            GROUP BY dataset, storage_class"""

    def folders(self, report: Report) -> str:
        return f"""
            SELECT if(depth = 0, '', concat(substringIndex(path, '/', depth), '/')) AS folder,
                   sum(n) AS objects, sum(b) AS bytes
            FROM (SELECT left(key, length(key) - length(substringIndex(key, '/', -1))) AS path,
                         count() AS n, sum(size) AS b
                  FROM {self.objects(report)} GROUP BY path)
            ARRAY JOIN range(countSubstrings(path, '/') + 1) AS depth GROUP BY folder"""

    def none(self, report: Report) -> str:
        return f"SELECT key FROM {self.objects(report)} WHERE key LIKE '%.none' LIMIT 1001"

    def changes(self, old: Report, new: Report) -> str:
        hashes = ("cityHash64(key)", "cityHash64(e_tag)")
        return diff(self.objects(old), self.objects(new), *hashes, "= 0")
