"""Every command in the guides runs as it is written, and the manual's links lead somewhere."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from conftest import ROOT, free_port

GUIDES = ROOT / "docs/guides"


@pytest.fixture
def follow(binary, tmp_path):
    """Runs a guide's blocks in one shell, and gives all that they printed."""

    def run(name):
        text = (GUIDES / f"{name}.md").read_text()
        assert set(re.findall(r"^```(\w+)", text, re.MULTILINE)) == {"sh"}
        script = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
        # The guides' own ports may be in use here.
        for port in set(re.findall(r"127\.0\.0\.1:([1-9]\d+)", script)):
            script = re.sub(rf"\b{port}\b", str(free_port()), script)
        (tmp_path / "examples").symlink_to(ROOT / "examples")
        path = [str(binary.parent), str(Path(sys.executable).parent), os.environ["PATH"]]
        env = os.environ | {"PATH": os.pathsep.join(path), "HOME": str(tmp_path)}
        log = tmp_path / "printed"
        with log.open("w") as out:
            shell = subprocess.Popen(
                ["bash", "-ec", script],
                cwd=tmp_path,
                env=env,
                stdout=out,
                stderr=out,
                start_new_session=True,
            )
        with suppress(subprocess.TimeoutExpired):
            shell.wait(180)
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        assert shell.wait() == 0, log.read_text()
        return log.read_text()

    return run


def test_a_first_workflow(follow, tmp_path):
    printed = follow("first-workflow")
    assert "2 passed, 0 failed" in printed
    assert {"40", "75"} == set(re.findall(r'"charged": ?(\d+)', printed)), printed
    assert "<svg" in (tmp_path / "order.svg").read_text()


def test_an_existing_app(follow):
    printed = follow("existing-app")
    assert '"S": "42.25 EUR"' in printed
    assert "42.25 CHF" in printed and printed.endswith('"42.25 JPY"\n')


def test_a_teams_catalog(follow, tmp_path):
    printed = follow("team-catalog")
    assert "The check found problems." in printed
    assert "1288 objects in the pin" in printed
    assert "The copy is whole" in printed and "drive-0013" in printed
    assert "night-rain" in (tmp_path / "team/chat.log").read_text()


def test_a_shared_server(follow):
    printed = follow("shared-server")
    assert "Billing was refused." in printed and "The old key was refused." in printed
    assert re.search(r"^3 +orders-total +Total +States.QueryEvaluationError", printed, re.M)
    assert re.findall(r"^\d+$", printed, re.M) == ["35", "40"]
    assert re.search(r"key:billing-app .* refused", printed)


def test_every_guide_is_followed_here():
    followed = re.findall(r'follow\("([\w-]+)"\)', Path(__file__).read_text())
    assert set(followed) == {guide.stem for guide in GUIDES.iterdir()}


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_no_link_is_broken():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/README.md")]
    broken = []
    for page in pages:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert not broken
