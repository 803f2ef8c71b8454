"""What ships: the licences of all that is linked in, the manifests, and the systemd unit."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
from conftest import BINARY, ROOT

# None of these asks more of a binary than a notice.
PERMISSIVE = {
    "Apache-2.0",
    "Apache-2.0 WITH LLVM-exception",
    "BlueOak-1.0.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "CC0-1.0",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Zlib",
}


def is_permissive(expression):
    """Whether an SPDX expression can be met with permissive licences alone."""
    while group := re.search(r"\(([^()]*)\)", expression):
        expression = expression.replace(group[0], "MIT" if is_permissive(group[1]) else "other")
    choices = re.split(r" OR |/", expression)
    return any({name.strip() for name in it.split(" AND ")} <= PERMISSIVE for it in choices)


def test_every_dependency_has_a_permissive_licence():
    assert not any(map(is_permissive, ["", "MPL-2.0", "(MIT OR ISC) AND GPL-3.0-only"]))
    command = ["cargo", "tree", "--workspace", "--locked", "--edges", "no-dev", "--prefix", "none"]
    tree = subprocess.check_output([*command, "--format", "|{l}|{p}"], cwd=ROOT, text=True)
    crates = {tuple(line.split("|")[1:]) for line in tree.splitlines() if line}
    assert len(crates) > 100
    assert [crate for crate in crates if not is_permissive(crate[0])] == []
    assert "Apache License" in (ROOT / "LICENSE").read_text()


def test_every_declared_dependency_is_used():
    declared = set()
    for path in ROOT.glob("crates/*/Cargo.toml"):
        manifest = tomllib.loads(path.read_text())
        code = "".join(file.read_text() for file in path.parent.rglob("*.rs"))
        for name in manifest["dependencies"] | manifest.get("dev-dependencies", {}):
            declared.add(name)
            assert re.search(rf"(?<!\w::)\b{name.replace('-', '_?')}::", code), f"{path}: {name}"
    workspace = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]
    assert set(workspace["dependencies"]) <= declared


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_the_systemd_unit_is_sound_and_its_command_starts(binary, serve, tmp_path):
    text = (ROOT / "packaging/dandori.service").read_text()
    unit = tmp_path / "dandori.service"
    unit.write_text(text.replace("/usr/local/bin/dandori", str(binary)))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and unit.name not in done.stderr, done.stderr

    # The fixture gives the command and its data folder.
    options = re.search(r"^ExecStart=\S+ serve --data \S+ (.*)", text, re.M)[1]
    server = serve(*options.replace("/etc/dandori/", "").split(), config="")
    assert server.stop() == 0


def test_the_release_workflow_is_sound():
    actionlint = shutil.which(
        "actionlint", path=f"{ROOT}/.venv/actionlint/bin:{os.environ['PATH']}"
    )
    if not actionlint:
        pytest.skip("needs actionlint")
    subprocess.run([actionlint, ".github/workflows/release.yml"], cwd=ROOT, check=True)


def test_the_benchmarks_run_and_each_table_has_its_place():
    def bench(argument):
        command, env = [sys.executable, "-m", "bench", argument], {"DANDORI_BIN": str(BINARY)}
        return subprocess.check_output(command, cwd=ROOT, env=os.environ | env, text=True)

    assert "| Start with 250 KB |" in bench("interfaces.payload")
    assert "| 10,000 Standard children |" in bench("throughput.fanout")
    tables = set(re.findall(r"^  (\w+)\.\w+$", bench("--help"), re.M))
    page = (ROOT / "docs/performance.md").read_text()
    assert tables == set(re.findall(r"<!-- bench (\w+) -->\n\|", page))
