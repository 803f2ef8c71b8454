#!/usr/bin/env python3
"""Builds a release into dist/: a manylinux wheel, and an archive of the same binary.

It needs Rust, and installs maturin and zig under the target folder. Zig links against an old
glibc, so that the binary runs on any Linux since 2014.
"""

import io
import json
import os
import platform
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
TOOLS = ["maturin==1.17.3", "ziglang==0.17.1"]
NOTICES = "THIRD-PARTY-LICENSES"
MAX_BINARY_BYTES = 100_000_000


def install_tools() -> Path:
    """The folder of their commands."""
    venv = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "release-tools"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [str(venv / "bin/pip"), "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run(pip + TOOLS, check=True)
    return venv / "bin"


def notices() -> str:
    """The licence files of every crate that is linked in, which must ship with the binary."""
    tree = ["cargo", "tree", "--locked", "--edges", "normal", "--prefix", "none"]
    lines = subprocess.check_output(tree, cwd=ROOT, text=True).splitlines()
    linked = {tuple(line.split()[:2]) for line in lines}
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    metadata = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host]
    crates_by_text: dict[str, list[str]] = {}
    for crate in json.loads(subprocess.check_output(metadata, cwd=ROOT))["packages"]:
        if not crate["source"] or (crate["name"], f"v{crate['version']}") not in linked:
            continue
        texts = [
            file.read_text(errors="replace")
            for file in sorted(Path(crate["manifest_path"]).parent.iterdir())
            if file.is_file() and file.name.upper().startswith(("LICEN", "COPYING", "NOTICE"))
        ]
        for text in texts or [f"Under the licence {crate['license']}."]:
            crates_by_text.setdefault(text, []).append(f"{crate['name']} {crate['version']}")
    return "".join(f"== {', '.join(names)}\n\n{text}\n\n" for text, names in crates_by_text.items())


def build_wheel(tools: Path) -> Path:
    for old in DIST.glob("dandori-*"):
        old.unlink()
    command = ["maturin", "build", "--release", "--zig", "--compatibility", "manylinux2014"]
    env = os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([*command, "--out", DIST], cwd=ROOT, env=env, check=True)
    (wheel,) = DIST.glob("dandori-*.whl")
    return wheel


def build_archive(wheel: Path) -> Path:
    version = wheel.name.split("-")[1]
    with zipfile.ZipFile(wheel) as contents:
        binary = contents.read(f"dandori-{version}.data/scripts/dandori")
    if len(binary) > MAX_BINARY_BYTES:
        sys.exit(f"The binary has {len(binary):,} bytes, and may have {MAX_BINARY_BYTES:,}.")
    archive = DIST / f"dandori-{version}-linux-{platform.machine()}.tar.gz"
    with tarfile.open(archive, "w:gz") as tar:
        files = [("dandori", binary, 0o755)]
        files += [(name, (ROOT / name).read_bytes(), 0o644) for name in ("LICENSE", NOTICES)]
        for name, content, mode in files:
            member = tarfile.TarInfo(name)
            member.size, member.mode, member.mtime = len(content), mode, wheel.stat().st_mtime
            tar.addfile(member, io.BytesIO(content))
    return archive


def main() -> None:
    # The wheel takes the file from here: see `license-files` in pyproject.toml.
    (ROOT / NOTICES).write_text(notices())
    wheel = build_wheel(install_tools())
    print(wheel, build_archive(wheel), sep="\n")


if __name__ == "__main__":
    main()
