"""What every page has from the console's scripts: Back, reload, refusals and slow answers."""

import re

import pytest
from browsing import click, visit
from playwright.sync_api import expect

DATASETS = {"highway": 3, "rain": 1, "urban-day": 2, "urban-night": 4}


@pytest.fixture(scope="module")
def node(site):
    """A node whose catalog has a few datasets, and a folder of 120 files."""
    files = site.folder / "files"
    for name, count in (DATASETS | {"wide": 120}).items():
        (files / name).mkdir(parents=True)
        for number in range(count):
            (files / name / f"{number:03}").write_text("x")
    site.run("catalog", "scan", files)
    return site.nodes[0]


def test_ticks_outlast_sorting_back_reload_and_filters(user, node):
    visit(user, node, "/datasets")
    click(user, "Objects")
    expect(user).to_have_url(re.compile("sort=objects"))
    user.get_by_label("Select highway").check()
    user.get_by_label("Select urban-day").check()
    click(user, "urban-night")
    expect(user.locator("h1")).to_have_text("urban-night")
    user.go_back()
    user.get_by_label("Select urban-night").check()
    user.reload()
    user.get_by_label("Search").fill("nothing")
    expect(user.locator("#selection")).to_contain_text("3 selected, 3 not shown")
    click(user, "Clear the filters")
    expect(user.locator("[form=selection]:checked")).to_have_count(3)

    for _ in range(2):
        click(user, "Check fit of selected", "button")
        expect(user.locator("#filters [name=datasets]:checked")).to_have_count(3)
        user.go_back()


def test_filters_show_what_the_address_says(user, node):
    visit(user, node, "/datasets")
    least, names = user.get_by_label("Objects from"), user.locator("tbody td > a")
    least.fill("1,000 ")
    least.press("Enter")
    expect(user.get_by_text("No dataset matches")).to_be_visible()
    user.go_back()
    expect(names).to_have_count(5)
    expect(least).to_have_value("")

    least.fill("many")
    user.get_by_label("Class").select_option("GLACIER")
    expect(user.locator("#notice")).to_contain_text('"many" is not a whole number')
    expect(user.get_by_label("Class")).to_have_value("")
    expect(least).to_have_value("many")


def test_the_next_page_is_shown_from_its_top(user, node):
    visit(user, node, "/folders", prefix="wide/")
    click(user, "Next")
    expect(user.locator("tbody tr").first).to_contain_text("100")
    click(user, "Previous")
    expect(user.locator("tbody tr").first).to_contain_text("000")
    expect(user.locator("tbody tr").first).to_be_in_viewport()


def test_what_is_run_is_what_is_shown_or_else_it_says_why(user, node):
    visit(user, node, "/sql", query="SELECT 'old' AS which")
    user.get_by_label("Query").fill("SELECT 'edited' AS which")
    user.get_by_label("Snapshot").select_option(index=1)
    expect(user.locator("tbody")).to_have_text("edited")

    refusal = {"status": 400, "json": {"message": "there are too many rows"}}
    user.route(re.compile(r"\.csv"), lambda route: route.fulfill(**refusal))
    click(user, "CSV")
    expect(user.locator("#notice")).to_have_text("there are too many rows")

    user.get_by_label("Query").fill("SELECT 1" + ", 1" * 20_000)
    click(user, "Run", "button")
    expect(user.locator("#notice")).to_contain_text("too long")
    expect(user.locator("main")).to_have_attribute("data-stale", "")
