"""The reference pages name every command, option and key, and nothing else."""

import re

from conftest import ROOT


def sections(page):
    """For each heading, the rows of its tables, each cell as its code spans."""
    found, heading = {}, None
    for line in (ROOT / "docs" / page).read_text().splitlines():
        if line.startswith("##"):
            heading = line.lstrip("# ").strip("`")
            found[heading] = []
        elif line.startswith("|") and heading:
            cells = re.split(r"(?<!\\)\|", line)[1:]
            found[heading].append([re.findall(r"`([^`]+)`", cell) for cell in cells])
    return found


def first_column(rows):
    return {span.split()[0] for row in rows for span in row[0]}


def test_every_command_and_option_is_listed(dandori):
    page = sections("commands.md")
    text = (ROOT / "docs/commands.md").read_text()
    everywhere = first_column(page["Global options"]) | {"--help", "--version"}
    listed = {}
    for heading, rows in page.items():
        for command in re.split(r"`(?:, | and )`", heading):
            listed.setdefault(command, set()).update(first_column(rows))

    def check(words):
        usage = dandori(*words, "--help").stdout
        for variable in re.findall(r"\[env: (\w+)", usage):
            assert f"`{variable}`" in text
        if commands := re.search(r"^Commands:\n(.*?)\n\n", usage, re.M | re.S):
            for command in set(re.findall(r"^  (\S+)", commands[1], re.M)) - {"help"}:
                check([*words, command])
            return
        name = " ".join(words)
        assert name in listed
        options = set(re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", usage, re.M)) - everywhere
        assert {it for it in listed[name] if it.startswith("--")} == options, name

    check([])


def test_every_key_is_listed(dandori, tmp_path):
    def known(table):
        """What the refusal of an unknown key offers in its place."""
        (tmp_path / "dandori.toml").write_text(f"{table}\nunknown = 1")
        refusal = dandori("worker", "a", "--function", "f", status=2).stderr
        offer = re.search(r"unknown field `unknown`, expected (.*)", refusal)
        return set(re.findall(r"`(\w+)`", offer[1])) if offer else None

    page = sections("configuration.md")
    tables = {heading: rows for heading, rows in page.items() if heading.startswith("[")}
    assert {re.match(r"\[+(\w+)", heading)[1] for heading in tables} == known("")
    auth = "[connections.NAME.auth]"
    for [kind], keys, *_ in tables.pop(auth)[2:]:
        assert set(keys) == known(f'{auth}\ntype = "{kind}"'), kind
    del tables["[buckets]"]
    for heading, rows in tables.items():
        assert first_column(rows) == known(heading), heading
