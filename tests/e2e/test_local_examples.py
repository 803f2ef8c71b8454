"""The examples that need no AWS, run for real from a copy of their folders."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT, eventually


@pytest.fixture
def example(tmp_path):
    return lambda name: shutil.copytree(ROOT / "examples" / name, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def run(dandori):
    def execute(name, input, *flags, status=0):
        arguments = [f"{name}.asl.json", "--input", json.dumps(input), "--json", *flags]
        done = dandori("run", *arguments, status=status)
        return json.loads(done.stdout) | {"log": done.stderr}

    return execute


def test_a_video_that_arrives_becomes_22_gifs(example, serve, binary, tmp_path, request):
    example("gif-generator")
    server = serve()
    command = [binary, "worker", "--function", "render-gif", "--data", server.data]
    request.addfinalizer(subprocess.Popen(command, cwd=tmp_path).kill)

    def workers():
        return [w for it in server.http("/api/v1/workers")[1]["functions"] for w in it["workers"]]

    eventually(workers)
    source = ["-f", "lavfi", "-i", "testsrc=duration=660:size=96x54:rate=2"]
    subprocess.run(["ffmpeg", "-v", "error", *source, tmp_path / "buckets/videos/a <b>.mp4"])
    machine = "arn:aws:states:us-east-1:123456789012:stateMachine:gif-generator"
    [started] = eventually(
        lambda: server.sfn.list_executions(stateMachineArn=machine)["executions"]
    )
    ended = server.wait(started["executionArn"], 120)
    assert json.loads(ended["output"]) == {"page": "s3://gifs/a <b>.mp4/index.html", "gifs": 22}
    assert 0 < workers()[0]["answered"] < 22

    folder = tmp_path / "buckets/gifs/a <b>.mp4"
    page = (folder / "index.html").read_text()
    assert "<h1>a &lt;b&gt;.mp4</h1>" in page
    gifs = [folder / name for name in re.findall(r'src="(.*?)"', page)]
    assert len({gif.read_bytes() for gif in gifs}) == 22
    for gif in gifs:
        count = ["-count_frames", "-show_entries", "stream=nb_read_frames", "-of", "csv=p=0"]
        assert int(subprocess.check_output(["ffprobe", "-v", "error", *count, gif])) > 1


@pytest.mark.parametrize("failing", range(3))
def test_the_saga_undoes_in_reverse(example, run, failing):
    example("saga")
    services = ["hotel", "flight", "car"]
    ended = run("saga", {"failAt": services[failing]}, "--logs", status=1)
    assert (ended["error"], ended["cause"]) == ("TripUndone", "SoldOut")
    assert re.findall(r"booked \S+/(\w+)", ended["log"]) == services[:failing]
    assert re.findall(r"cancelled \S+/(\w+)", ended["log"]) == services[failing::-1]


def test_the_saga_books_everything(example, run):
    example("saga")
    assert list(run("saga", {})["output"]) == ["hotel", "flight", "car"]


def test_a_standard_parent_runs_an_express_child(example, run):
    example("express-child")
    order = {"order": "A1", "items": [{"price": 12, "quantity": 2}]}
    assert run("checkout", order)["output"] == {"receipt": "receipt-A1", "amount": 29}
    assert run("checkout", {"items": []}, status=1)["error"] == "EmptyOrder"


def test_parallel_branches_beside_a_map(example, run):
    example("parallel-and-map")
    book = {"title": "The Art of Dandori", "chapters": ["Lay out the tools", "Begin"]}
    expected = {"slug": "the-art-of-dandori", "titleWords": 4, "chapterWords": [4, 1]}
    assert run("parallel-and-map", book)["output"] == expected


def test_the_gate_copies_what_the_target_lacks(example, run, dandori, tmp_path):
    example("dataset-gate")
    job, drives = (
        json.loads((tmp_path / "input.json").read_text()),
        tmp_path / "buckets/lake/drives",
    )
    drives.mkdir()
    (drives / "old.bin").write_text("old.bin")
    dandori("catalog", "scan", "s3://lake")
    names = {f"new {n}+é.bin" for n in range(120)}
    for name in names:
        (drives / name).write_text(name)

    assert run("dataset-gate", job)["output"] == {"copied": 121}
    # A refresh between two runs hides nothing, and what is there needs no room again.
    (drives / "late.bin").write_text("late.bin")
    dandori("catalog", "refresh")
    assert run("dataset-gate", job | {"capacity": "1KB"}, status=1)["error"] == "DatasetTooLarge"
    assert run("dataset-gate", job | {"capacity": "100KB"})["output"] == {"copied": 1}
    names |= {"old.bin", "late.bin"}
    copies = (tmp_path / "buckets/cluster/drives").glob("*.bin")
    assert {copy.name: copy.read_text() for copy in copies} == {name: name for name in names}
    assert run("dataset-gate", job | {"minObjects": 999}, status=1)["error"] == "DatasetLooksWrong"


def test_each_new_drive_that_passes_is_trained_on(example, dandori, tmp_path):
    example("train-on-drives")
    assert " 0 failed" in dandori("test", "--require-coverage").stdout

    def record(*arguments):
        subprocess.run([sys.executable, "record.py", *arguments], cwd=tmp_path, check=True)

    def run(**input):
        done = dandori("run", "train-on-drives.asl.yaml", "--input", json.dumps(input))
        return json.loads(done.stdout), json.loads((tmp_path / "cluster/model.json").read_text())

    drives = [f"drive-{number:04}" for number in range(1, 14)]
    record(*map(str, range(1, 13)))
    record("13", "--no-steering")
    dandori("catalog", "scan", "s3://lake")
    answer, model = run()
    assert answer["ready"] == model["drives"] == drives[:12] and 29 < model["gain"] < 31
    [held] = answer["held"]
    assert held["drive"] == drives[12] and "lacks steering.csv" in held["why"]
    assert not (tmp_path / "cluster/drives" / drives[12]).exists()

    record("13")
    answer, model = run()
    assert (answer, model["drives"]) == ({"ready": drives[12:], "held": []}, drives)
    assert run()[0] == {"ready": [], "held": []}
    assert run(drives=drives[:1])[0]["ready"] == drives[:1]
