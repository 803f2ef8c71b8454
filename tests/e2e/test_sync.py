"""`catalog sync`, from a folder, from moto, and from an S3 that misbehaves."""

import base64
import hashlib
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pytest
from conftest import BINARY, eventually
from workflows import endpoint, failure, output, task, unique

MIB = 1 << 20
KILL_ROUNDS = int(os.environ.get("KILL_ROUNDS", 4))


def md5(body):
    return hashlib.md5(body).digest()


class S3:
    """The bucket `b`. `parts` has the sizes of uploads' parts, and `faults` what to do first."""

    def __init__(self):
        self.objects, self.parts, self.faults, self.headers = {}, {}, {}, {}

    def pieces(self, key):
        body, start = self.objects[key], 0
        return [body[start : (start := start + size)] for size in self.parts[key]]

    def e_tag(self, key):
        if key not in self.parts:
            return md5(self.objects[key]).hex()
        return f"{md5(b''.join(map(md5, self.pieces(key)))).hex()}-{len(self.parts[key])}"

    def __call__(self, request):
        url = urlsplit(request.path)
        key, query = unquote(url.path)[3:], dict(parse_qsl(url.query))
        if "list-type" in query:
            return 200, {}, self.listing(query.get("prefix", ""))
        if key not in self.objects:
            return 404, {}, b"<Error><Code>NoSuchKey</Code></Error>"
        body, status = self.objects[key], 200
        headers = {"ETag": f'"{self.e_tag(key)}"'} | self.headers.get(key, {})
        if request.headers.get("If-Match", headers["ETag"]) != headers["ETag"]:
            return 412, {}, b"<Error><Code>PreconditionFailed</Code></Error>"
        if "partNumber" in query:
            return 206, headers, self.pieces(key)[int(query["partNumber"]) - 1]
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", "")):
            first, last = int(span[1]), int(span[2] or len(body) - 1)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
            body, status = body[first : last + 1], 206
        faults = self.faults.get(key) if request.method == "GET" else None
        match faults.pop(0) if faults else None:
            case None:
                return status, headers, body
            case "corrupt":
                return status, headers, bytes([body[0] ^ 1]) + body[1:]
            case "cut":
                return status, headers | {"Content-Length": len(body)}, body[: len(body) // 2]
            case "dropped":
                return None
            case (status, code):
                return status, {}, f"<Error><Code>{code}</Code></Error>".encode()
            case action:
                action()
                return status, headers, body

    def listing(self, prefix):
        entries = "".join(
            f"<Contents><Key>{quote(key)}</Key><Size>{len(body)}</Size><ETag>{self.e_tag(key)}</ETag>"
            f"<StorageClass>{'GLACIER' if 'cold' in key else 'STANDARD'}</StorageClass>"
            "<LastModified>2024-01-02T03:04:05Z</LastModified></Contents>"
            for key, body in self.objects.items()
            if key.startswith(prefix)
        )
        encoding = "<EncodingType>url</EncodingType>"
        return f"<ListBucketResult>{encoding}{entries}</ListBucketResult>".encode()


@pytest.fixture
def s3(dandori, monkeypatch):
    s3 = S3()
    with endpoint(s3) as fake:
        monkeypatch.setenv("AWS_ENDPOINT_URL", fake.url)

        def snapshot(objects=()):
            s3.objects.update(objects)
            dandori("catalog", "scan", "s3://b")
            fake.requests.clear()

        s3.snapshot, s3.requests = snapshot, fake.requests
        yield s3


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "copy"


@pytest.fixture
def sync(dandori, copy):
    def run(*options, status=0, dataset="ds"):
        return json.loads(
            dandori("catalog", "sync", dataset, copy, "--json", *options, status=status).stdout
        )

    return run


def files(folder):
    """Every file but sync's own small records, so that a draft which was left behind is seen."""
    found = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    own = re.compile(r"\.dandori/(lock|sync\.json|missing)")
    return {name: path.read_bytes() for name, path in found.items() if not own.match(name)}


def dataset(s3):
    return {key[3:]: body for key, body in s3.objects.items() if re.fullmatch(r"ds/.*[^/]", key)}


def counts(answer):
    return [answer[name]["objects"] for name in ("present", "fetched", "removed", "missing")]


def outcomes(answer):
    return {line["key"]: line["outcome"] for line in answer["objects"]}


def test_a_first_copy_is_mended_and_kept_current_without_a_listing(s3, sync, copy, dandori):
    s3.snapshot(
        {"ds/": b"", "ds/a": b"1", "ds/é +%/b": b"22", "ds/empty/": b"", "ds/0": b"", "ds2/x": b"x"}
    )
    assert counts(sync()) == [0, 4, 0, 0]
    assert files(copy) == dataset(s3) and (copy / "empty").is_dir()
    assert len(s3.requests) == 3 and not any("list-type" in it.path for it in s3.requests)
    assert int((copy / "a").stat().st_mtime) == 1704164645

    # The same size and second, and a refresh that no sync saw.
    s3.snapshot({"ds/a": b"3"})
    s3.snapshot({"ds/new": b"4"})
    (copy / "é +%/b").write_bytes(b"ed")
    shutil.rmtree(copy / ".dandori")
    assert counts(sync()) == [2, 3, 0, 0]
    assert files(copy) == dataset(s3)

    s3.requests.clear()
    assert "The copy is whole" in dandori("catalog", "sync", "ds", copy).stdout
    assert not s3.requests
    dandori("catalog", "scan", copy)
    assert ".dandori" not in dandori("catalog", "find", "--source", copy).stdout


def test_what_cannot_be_copied_is_listed_and_stops_nothing(s3, sync, copy, tmp_path, dandori):
    names = ["gone", "rewritten", "cold", "secret", "rotten", "ok", "door/x", "dir"]
    bad = ["../up", "a//b", "n" * 300, ".dandori/sync.json"]
    s3.snapshot({f"ds/{name}": b"body" for name in names + bad})
    del s3.objects["ds/gone"]
    s3.objects["ds/rewritten"] = b"BODY"
    s3.faults = {
        "ds/cold": [(403, "InvalidObjectState")],
        "ds/secret": [(403, "AccessDenied")],
        "ds/rotten": ["corrupt"] * 3,
    }
    for folder in (copy / "dir", tmp_path / "outside"):
        folder.mkdir(parents=True)
    (copy / "door").symlink_to(tmp_path / "outside")

    assert outcomes(sync("--dry-run", status=1))["ds/cold"] == "archived"
    answer = sync(status=1)
    reasons = ["deleted", "changed", "archived", "denied", "corrupt", None, "blocked", "blocked"]
    expected = dict(zip(names, reasons, strict=True)) | dict.fromkeys(bad, "bad_name")
    assert outcomes(answer) == {f"ds/{name}": why for name, why in expected.items() if why}
    assert (files(copy), answer["whole"]) == ({"ok": b"body"}, False)
    assert not list((tmp_path / "outside").iterdir()) and not (tmp_path / "up").exists()

    done = dandori("catalog", "sync", "ds", copy, "--limit", 1, status=1)
    assert answer["missing_list"] in done.stderr
    assert len((copy / ".dandori/missing.jsonl").read_text().splitlines()) == 8


def test_faults_on_the_way_leave_no_trace(s3, sync, copy):
    noise = random.Random(1).randbytes
    s3.parts = {"ds/equal": [9 * MIB, 9 * MIB, 1], "ds/uneven": [5 * MIB, 6 * MIB, 5]}
    sizes = {"ds/small": 1000, "ds/large": 17 * MIB, "ds/crc": 10, "ds/kms": 10}
    sizes |= {key: sum(parts) for key, parts in s3.parts.items()}
    s3.snapshot({key: noise(size) for key, size in sizes.items()})
    crc = base64.b64encode(zlib.crc32(s3.objects["ds/crc"]).to_bytes(4)).decode()
    kms = {"x-amz-server-side-encryption": "aws:kms"}
    s3.headers = {"ds/crc": kms | {"x-amz-checksum-crc32": crc}, "ds/kms": kms}
    s3.faults = {key: [(503, "SlowDown"), "dropped", "cut", "corrupt"] for key in sizes}
    s3.faults["ds/kms"].pop()

    answer = sync()
    assert (counts(answer), answer["unchecked"]) == ([0, 6, 0, 0], 1)
    assert files(copy) == dataset(s3) and not any(s3.faults.values())
    assert any(it.headers["Range"] == f"bytes={16 * MIB}-{17 * MIB - 1}" for it in s3.requests)


def test_verify_reads_the_copy(s3, sync, copy):
    s3.parts = {"ds/parts": [3, 2]}
    s3.snapshot({"ds/plain": b"hello", "ds/parts": b"hello", "ds/fine": b"hello"})
    sync()
    for name in ("plain", "parts"):
        before = (copy / name).stat()
        (copy / name).write_bytes(b"jello")
        os.utime(copy / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert counts(sync()) == [3, 0, 0, 0]
    assert outcomes(sync("--verify", "--dry-run", status=1)) == {
        "ds/plain": "fetch",
        "ds/parts": "fetch",
    }
    assert counts(sync("--verify")) == [1, 2, 0, 0]
    assert files(copy) == dataset(s3)
    assert sync("--verify", "--dry-run")["whole"]


def test_only_delete_deletes_and_only_where_sync_has_filled(s3, sync, copy, dandori, tmp_path):
    s3.snapshot({"ds/a.txt": b"1", "ds/b.bin": b"2", "ds/c/d": b"3", "other/x": b"4"})
    (copy / "mine").mkdir(parents=True)
    (copy / "mine/notes").write_text("keep")
    (copy / "a.txt").write_text("1")
    assert counts(sync()) == [1, 2, 0, 0]
    for options in ([], ["--shard", "1/2"], ["--shard", "2/2"], []):
        done = dandori("catalog", "sync", "ds", copy, "--delete", *options, status=None)
        assert "--force" in done.stderr or options
    assert outcomes(sync("--delete", "--dry-run")) == {"mine/notes": "remove"}
    assert (copy / "mine/notes").exists()

    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("keep")
    (copy / "link").symlink_to(tmp_path / "outside")
    assert counts(sync("--delete", "--force", "--glob", "*.txt")) == [1, 0, 2, 0]
    assert files(copy) == dataset(s3) and not (copy / "mine").exists()
    assert (tmp_path / "outside/file").exists()

    # A folder becomes a file, beside another dataset's copy.
    dandori("catalog", "sync", "other", copy / "nested")
    del s3.objects["ds/c/d"]
    s3.snapshot({"ds/c": b"5"})
    assert counts(sync("--delete")) == [2, 1, 1, 0]
    assert (copy / "c").read_bytes() == b"5" and (copy / "nested/x").exists()
    assert "--force" in dandori("catalog", "sync", "other", copy, "--delete", status=2).stderr


def test_only_force_replaces_what_sync_did_not_write(s3, sync, copy):
    s3.parts = {"ds/same": [2, 2]}
    s3.snapshot({f"ds/{name}": b"body" for name in ("long", "equal", "link", "same", "new")})
    copy.mkdir()
    mine = {"long": b"my notes", "equal": b"mine", "same": b"body"}
    for name, body in mine.items():
        (copy / name).write_bytes(body)
    (copy / "link").symlink_to("nowhere")
    for options in (["--dry-run"], [], ["--delete"], ["--delete"], ["--verify"]):
        answer = sync(*options, status=1)
        refused = {
            it["key"]: it["reason"] for it in answer["objects"] if it["outcome"] == "conflict"
        }
        assert set(refused) == {"ds/long", "ds/equal", "ds/link"}
        assert str(copy / "long") in refused["ds/long"]
    assert files(copy) == mine | {"new": b"body"}

    # What it wrote or adopted is updated.
    s3.parts = {}
    s3.snapshot({"ds/new": b"second", "ds/same": b"second"})
    assert counts(sync(status=1)) == [0, 2, 0, 3]
    assert counts(sync("--force")) == [2, 3, 0, 0]
    assert files(copy) == dataset(s3)


def test_a_users_work_is_kept_in_a_folder_that_sync_filled(s3, sync, copy):
    s3.snapshot({"ds/a": b"1"})
    sync()
    (copy / "notes").write_text("mine")
    (copy / "adopted").write_text("2")
    s3.snapshot({"ds/notes": b"theirs", "ds/adopted": b"2"})
    assert outcomes(sync(status=1)) == {"ds/notes": "conflict"}
    (copy / "adopted").write_text("edited")
    assert counts(sync(status=1)) == [1, 0, 0, 2]
    assert files(copy) == {"a": b"1", "notes": b"mine", "adopted": b"edited"}


def test_an_empty_object_with_a_folders_name_stands_for_it(s3, sync, copy):
    s3.snapshot({"ds/early": b"", "ds/table": b"", "ds/table/part-0": b"0", "ds/flag": b""})
    assert counts(sync()) == [0, 4, 0, 0]
    s3.snapshot({"ds/early/part-0": b"1"})
    assert counts(sync()) == [4, 1, 0, 0]
    assert counts(sync("--delete")) == [5, 0, 0, 0]
    assert files(copy) == {"table/part-0": b"0", "early/part-0": b"1", "flag": b""}

    (copy / "flag").unlink()
    (copy / "flag").mkdir()
    shutil.rmtree(copy / "table")
    (copy / "table").write_text("mine")
    blocked = dict.fromkeys(["ds/flag", "ds/table/part-0"], "blocked")
    assert outcomes(sync(status=1)) == blocked | {"ds/table": "conflict"}


def test_a_glob_gives_even_its_only_match_a_folder(s3, sync, copy):
    s3.snapshot({"day-1/a": b"1", "[odd]/a": b"3"})
    sync(dataset="day-*")
    s3.snapshot({"day-2/a": b"2"})
    assert counts(sync("--delete", dataset="day-*")) == [1, 1, 0, 0]
    assert files(copy) == {"day-1/a": b"1", "day-2/a": b"2"}
    shutil.rmtree(copy)
    sync(dataset="[odd]")
    assert files(copy) == {"a": b"3"}


def test_a_file_saved_during_a_sync_is_kept(s3, sync, copy):
    def save_first():
        (copy / "report").write_text("mine")

    s3.snapshot({"ds/report": b"theirs", "ds/other": b"1"})
    s3.faults["ds/report"] = [save_first]
    assert outcomes(sync(status=1)) == {"ds/report": "conflict"}
    assert files(copy) == {"report": b"mine", "other": b"1"}


def test_concurrency_bounds_small_and_large_requests_together(s3, sync, copy):
    under_way, seen = [], []

    def linger():
        under_way.append(None)
        seen.append(len(under_way))
        time.sleep(0.05)
        under_way.pop()

    s3.snapshot({f"ds/{n}": bytes(300_000 if n % 3 else n) for n in range(40)})
    s3.faults = {key: [linger] for key in s3.objects}
    sync("--concurrency", "4")
    assert 1 < max(seen) <= 4 and files(copy) == dataset(s3)


@pytest.mark.parametrize("way", ["here", "live", "server"])
def test_fit_counts_what_is_there(s3, sync, copy, dandori, tmp_path, serve, way):
    def fit(path):
        options = ["--path", path, "--block-size", "4KiB", "--json", *flags]
        answer = json.loads(dandori("catalog", "fit", "ds", *options).stdout)
        return answer["datasets"][0]["present_objects"], answer["needed"]

    flags = ["--live"] * (way == "live")
    if way == "server":
        flags = ["--server", serve(config='catalog.refresh = "off"').url]
    s3.snapshot({"ds/in/large": bytes(MIB)})
    sync()
    s3.snapshot({"ds/tiny": b"12"})
    shutil.copytree(copy, tmp_path / "cluster/ds")
    for path in (copy, tmp_path / "cluster"):
        assert fit(path) == (1, {"bytes": 4096, "inodes": 1})
    (copy / "in/large").write_text("cut short")
    assert fit(copy) == (0, {"bytes": MIB + 3 * 4096, "inodes": 4})


def test_the_plan_counts_the_folders_that_it_must_make(s3, sync, copy):
    s3.snapshot(dict.fromkeys(["ds/a/b/1", "ds/a/b/2", "ds/a/c/", "ds/a/c/d/3", "ds/e"], b""))
    assert sync("--dry-run")["needed"]["inodes"] == 4 + 4
    (copy / "a/c").mkdir(parents=True)
    assert sync("--dry-run")["needed"]["inodes"] == 4 + 2


def test_imitated_quotas_bound_fit_and_sync(s3, sync, copy, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a mount namespace")
    s3.snapshot({"ds/large": bytes(MIB)})
    tools = tmp_path / "tools"
    tools.mkdir()
    for tool in ("lfs", "quota"):
        (tools / tool).write_text(
            '#!/bin/sh\ncase "$*" in project*) echo "7 P $3";;\n'
            '*"$TIGHT"*) echo "/ 900 1000 2000 - 1 0 0 -";; *) echo "/ 900 0 0 - 1 0 0 -";; esac'
        )
        (tools / tool).chmod(0o755)

    def run(mount, tight, *question):
        script = f"""
            mount -t tmpfs tmpfs /proc && mkdir /proc/self || exit
            echo "disk / {mount} 0 0" > /proc/self/mounts
            PATH={tools} TIGHT="{tight}" exec "$0" catalog "$@" --data data
        """
        command = ["unshare", "-rm", "sh", "-c", script, BINARY, *question]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    fit = ["fit", "ds", "--path", tmp_path]
    for tight in ("-u 0", "-g 0", "-p 7"):
        assert json.loads(run("lustre rw", tight, *fit, "--json"))["available"]["bytes"] == 102400
    assert "Does not fit" in run("ext4 rw,grpquota", "-g 0", "sync", "ds", copy)
    assert "Fits" in run("ext4 rw,grpquota", "-u 0", *fit)

    # The gate's case: only the new file has to fit in the 100 KiB.
    sync()
    s3.snapshot({"ds/tiny": b"12"})
    shutil.rmtree(copy / ".dandori")
    assert "Fits" in run("nfs4 rw", "-u 0", "fit", "ds", "--path", copy)

    (tools / "lfs").unlink()
    for mount in ("lustre rw", "gpfs rw"):
        for question in (fit, ["sync", "ds", copy, "--dry-run"]):
            said = run(mount, "-u 0", *question)
            assert "a quota could not be read" in said and "Fits" not in said


def test_the_plan_counts_only_the_difference(s3, sync, copy, dandori):
    s3.snapshot({"ds/large": bytes(MIB)})
    plan = sync("--dry-run")
    assert (outcomes(plan), plan["needed"]["bytes"]) == ({"ds/large": "fetch"}, MIB)
    assert plan["cost"]["transfer"] == pytest.approx(0.09 / 1024)
    assert not copy.exists()
    refusal = dandori("catalog", "sync", "ds", copy, "--capacity", "100KB", status=1)
    assert "Does not fit" in refusal.stdout and not s3.requests

    started = time.monotonic()
    sync("--bandwidth", "2MiB")
    assert time.monotonic() - started > 0.5
    s3.snapshot({"ds/tiny": b"12"})
    assert counts(sync("--capacity", "100KB")) == [1, 1, 0, 0]
    assert counts(sync("--at", "previous", "--delete")) == [1, 0, 1, 0]


def test_shards_and_rivals_share_a_folder(s3, sync, copy):
    s3.snapshot({f"ds/{n % 7}/{n}": str(n).encode() for n in range(120)})
    with ThreadPoolExecutor() as pool:
        shards = ["1/3", "2/3", "3/3", "3/3"]
        answers = list(pool.map(lambda shard: sync("--shard", shard, "--delete"), shards))
    assert sum(answer["fetched"]["objects"] for answer in answers) == len(s3.requests) == 120
    assert files(copy) == dataset(s3)


def test_kills_and_a_limit_on_file_size_leave_only_whole_files(s3, sync, copy, tmp_path):
    noise = random.Random(2)
    s3.snapshot({f"ds/{n % 5}/{n}": noise.randbytes(20_000) for n in range(40 * KILL_ROUNDS)})
    command = [BINARY, "catalog", "sync", "ds", copy, "--data", tmp_path / "data"]
    for _ in range(KILL_ROUNDS):
        s3.requests.clear()
        run = subprocess.Popen([*command, "--bandwidth", "400KB"], cwd=tmp_path)
        eventually(lambda run=run: s3.requests or run.poll() is not None)
        time.sleep(noise.uniform(0, 1.6))
        run.kill()
        run.wait()
        named = {name: body for name, body in files(copy).items() if not name.startswith(".")}
        assert named.items() <= dataset(s3).items()

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB))

    s3.snapshot({"ds/large": bytes(2 * MIB)})
    limited = subprocess.run(
        command, cwd=tmp_path, preexec_fn=limit_files, restore_signals=False, capture_output=True
    )
    assert limited.returncode == 1 and not (copy / "large").exists()
    sync()
    assert files(copy) == dataset(s3)


def test_a_full_disk_stops_the_run_and_the_next_goes_on(s3, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a mount namespace")
    s3.snapshot({f"ds/{n}": random.Random(n).randbytes(100_000) for n in range(30)})
    script = """
        mkdir disk && mount -t tmpfs -o size=1m tmpfs disk || exit
        sync="$0 catalog sync ds disk/copy --data data"
        $sync; echo "[$?]"
        $sync --capacity 1GB --concurrency 1; echo "[$?]"
        cp -r disk/copy interrupted
        mount -o remount,size=4m disk
        $sync; echo "[$?]"
        cp -r disk/copy copy
    """
    command = ["unshare", "-rm", "sh", "-c", script, BINARY]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert re.findall(r"\[(\d)\]", done.stdout) == ["1", "2", "0"], done.stdout + done.stderr
    assert "No space left" in done.stderr
    kept = files(tmp_path / "interrupted")
    assert kept and kept.items() < dataset(s3).items()
    assert files(tmp_path / "copy") == dataset(s3)


def test_a_pin_of_a_report_with_versions_is_fetched_by_their_ids(s3, sync, copy, dandori, tmp_path):
    s3.objects["ds/a"] = b"new"
    rows = [
        f"b,ds/a,v2,true,false,3,2024-01-02T00:00:00.000Z,{s3.e_tag('ds/a')}",
        "b,ds/a,v1,false,false,9,2024-01-01T00:00:00.000Z,0",
        "b,ds/removed,v3,true,true,,2024-01-01T00:00:00.000Z,",
    ]
    (tmp_path / "rows.csv").write_text("\n".join(rows))
    manifest = {
        "sourceBucket": "b",
        "destinationBucket": "arn:aws:s3:::reports",
        "creationTimestamp": "1704164645000",
        "fileFormat": "CSV",
        "fileSchema": "Bucket,Key,VersionId,IsLatest,IsDeleteMarker,Size,LastModifiedDate,ETag",
        "files": [{"key": "rows.csv", "size": (tmp_path / "rows.csv").stat().st_size}],
    }
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    dandori("catalog", "refresh", "manifest.json")
    dandori("catalog", "pin", "ds", "--name", "first")
    dandori("catalog", "forget", "b")
    assert counts(sync("--pin", "first")) == [0, 1, 0, 0]
    assert (files(copy), [it.path for it in s3.requests]) == (
        {"a": b"new"},
        ["/b/ds/a?versionId=v2"],
    )


def test_real_uploads_pass_their_checksums(moto, sync, copy, dandori, monkeypatch):
    bucket, client, noise = unique(), moto.client("s3"), random.Random(3).randbytes
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto.url)
    client.create_bucket(Bucket=bucket)
    bodies = {name: noise(1000) for name in ("CRC32", "SHA1", "SHA256")}
    for name, body in bodies.items():
        client.put_object(Bucket=bucket, Key=f"ds/{name}", Body=body, ChecksumAlgorithm=name)
    dandori("catalog", "scan", f"s3://{bucket}")
    assert sync()["unchecked"] == 0
    assert files(copy) == bodies


def test_workflows_and_rest_write_only_in_configured_folders(serve, dandori, tmp_path):
    for name in ("lake/ds", "plain/ds", "readable"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "file").write_text("1")
    config = 'buckets.lake = "lake"\n[catalog]\nrefresh = "off"\n'
    server = serve(config=config + 'folders = ["readable"]\nsync_folders = ["cluster"]')
    dandori("catalog", "scan", "s3://lake")
    dandori("catalog", "scan", "plain")

    def run(path, dataset="s3://lake/ds", **more):
        request = {"dataset": dataset, "path": str(tmp_path / path)} | more
        return server.execute(task("arn:dandori:states:::catalog:sync", request))

    assert output(run("cluster/ds"))["whole"] and files(tmp_path / "cluster/ds") == {"file": b"1"}
    (tmp_path / "cluster/door").symlink_to(tmp_path / "readable")
    for path in ("readable", "cluster/../readable", "cluster/door/new"):
        assert failure(run(path))[0] == "Catalog.AccessDenied"
    plain = {"dataset": "ds", "source": str(tmp_path / "plain")}
    assert failure(run("cluster/plain", **plain))[0] == "Catalog.AccessDenied"
    assert "overlaps" in failure(run("lake", delete=True, force=True))[1]
    dandori("catalog", "sync", "ds", "anywhere", "--source", tmp_path / "plain")
    assert files(tmp_path / "anywhere") == {"file": b"1"}

    request = {"dataset": "s3://lake/ds", "path": str(tmp_path / "cluster/ds")}
    status, answer = server.http("/api/v1/catalog/sync", request)
    assert (status, counts(answer)) == (200, [1, 0, 0, 0])
    assert server.http("/api/v1/catalog/sync?dataset=ds&path=cluster")[0] == 405
