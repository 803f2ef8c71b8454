"""What all commands share: the data folder and the exit status."""

import os
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the folders are Linux's")
@pytest.mark.parametrize("named", [True, False])
def test_the_default_data_folder(binary, tmp_path, named):
    (tmp_path / "bucket").mkdir()
    (tmp_path / "bucket/a").touch()
    env = {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path / "x") if named else "relative"}
    subprocess.run([binary, "catalog", "scan", "bucket"], cwd=tmp_path, env=env, check=True)
    assert (tmp_path / ("x" if named else ".local/share") / "dandori/catalog").is_dir()


def test_a_verdict_stands_when_nobody_reads_the_output(binary, tmp_path):
    (tmp_path / "invalid.json").write_text("{}")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as closed:
        done = subprocess.run([binary, "validate", "invalid.json"], cwd=tmp_path, stdout=closed)
    assert done.returncode == 1


def test_a_store_that_has_moved_is_not_backed_up_from_the_data_folder(server, dandori, tmp_path):
    env = {"DANDORI_DATABASE": "postgres://127.0.0.1/dandori"}
    assert "pg_dump" in dandori("store", "backup", "copy", env=env, status=2).stderr
    assert not (tmp_path / "copy").exists()
