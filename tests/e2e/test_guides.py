"""The tutorial's commands run as they are written."""

import os
import re
import subprocess

from conftest import ROOT


def test_the_tutorial(binary, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    script = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + "".join(blocks)
    env = os.environ | {"PATH": f"{binary.parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 passed, 0 failed" in done.stdout
    assert re.findall(r'"charged": ?(\d+)', done.stdout) == ["40", "75"], done.stdout
    assert "<svg" in (tmp_path / "order.svg").read_text()
