"""The catalog's pages, used with old snapshots, lost data and several sources."""

import json
import re
import shutil
import time

import pytest
from browsing import audit, click, far_user, visit
from playwright.sync_api import expect

CONFIG = '[catalog]\nrefresh = "off"\nfolders = ["."]\nsync_folders = ["copies"]\n'
SITE_CONFIG = CONFIG + 'location = "catalog"\n'


def write(folder, *names, size=10):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x" * size)


def scan(dandori, folder="media", *options):
    """A new snapshot, and its time. Snapshots are told apart by the second."""
    time.sleep(1.05)
    done = dandori("catalog", "scan", folder, "--datasets", "sets/*", "--json", *options)
    return json.loads(done.stdout)["snapshot"]


@pytest.fixture
def media(tmp_path):
    folder = tmp_path / "media"
    for name in ("city", "gone", "run[2]"):
        write(folder, *(f"sets/{name}/{number}.jpg" for number in range(3)))
    write(folder, "sets/city/notes.txt", size=3000)
    return folder


@pytest.fixture
def server(serve, page):
    server = serve(config=CONFIG)
    far_user(page, server)
    return server


def shown(page):
    return page.locator("main")


def test_a_refresh_that_partly_fails_still_shows_what_is_new(
    page, server, media, dandori, tmp_path
):
    scan(dandori)
    write(tmp_path / "other", "sets/far/a.jpg")
    scan(dandori, "other")
    visit(page, server, "/datasets")
    shutil.rmtree(tmp_path / "other")
    (tmp_path / "other").write_text("no longer a folder")
    write(media, "sets/later/a.jpg")
    time.sleep(1.05)
    click(page, "Refresh", "button")
    expect(page.locator("#notice")).to_contain_text("other")
    expect(page.locator("tbody")).to_contain_text("sets/later")


def test_the_first_source_is_added_from_the_empty_catalog(page, server, media):
    click(page, "Catalog")
    audit(page)
    page.get_by_label("Location").fill("/etc")
    page.get_by_label("It holds").select_option("data")
    page.get_by_label("Which folders are datasets").fill("sets/*")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("add it to `folders`")
    page.get_by_label("Location").fill(str(media))
    page.keyboard.press("Enter")
    expect(page.locator("tbody td > a")).to_have_text(["sets/city", "sets/gone", "sets/run[2]"])

    page.get_by_label("Search").fill("run[2]")
    expect(page.locator("tbody td > a")).to_have_text(["sets/run[2]"])
    visit(page, server, "/datasets", min_objects=" 1,000 ")
    expect(shown(page)).to_contain_text("No dataset matches")
    visit(page, server, "/fit", datasets="city, gone", capacity="10 TB", headroom="10%")
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(shown(page)).to_contain_text("9.0 TB")


def test_a_loss_leads_to_its_files_days_later(page, server, media, dandori):
    first = scan(dandori)
    scan(dandori)
    shutil.rmtree(media / "sets/gone")
    write(media, "sets/loose", "sets/new/a.jpg")
    lost = scan(dandori)
    scan(dandori)

    visit(page, server, "/datasets")
    expect(page.locator(".banner")).to_contain_text("sets/gone/")
    click(page, "Checks")
    page.get_by_text("Evidence").first.click()
    expect(page.locator("details[open]")).to_contain_text("3 objects")
    audit(page)
    click(page, "sets/gone")
    expect(shown(page)).to_contain_text("This snapshot has no such dataset")
    click(page, "See the lost files")
    expect(page.locator("tbody tr")).to_have_count(3)
    expect(page.locator("tbody td").nth(2)).to_have_text("10 B")

    visit(page, server, "/changes", to=lost)
    click(page, "sets/*")
    expect(page.locator("tbody tr")).to_have_text([re.compile("sets/loose")])
    expect(page.locator(".figures dd").first).to_have_text("+10 B")
    visit(page, server, "/changes", to=lost, by="object")
    page.get_by_label("Show").select_option("added")
    expect(page.locator("tbody tr")).to_have_count(2)
    visit(page, server, "/changes", **{"from": lost, "to": first})
    click(page, "Swap them")
    expect(page.get_by_role("row", name="sets/gone")).to_contain_text("Removed")

    # The picker and the page agree, also where the snapshot lacks what the page is about.
    visit(page, server, "/folders", prefix="sets/new/")
    page.get_by_label("Snapshot").select_option(first)
    expect(shown(page).get_by_role("alert")).to_contain_text("no dataset or folder")
    page.reload()
    expect(page.get_by_label("Snapshot")).to_have_value(first)
    click(page, "SQL")
    expect(page.locator("#heading time")).to_have_attribute("datetime", first)


def test_what_is_shown_is_what_is_run_and_exported(page, server, media, dandori):
    first = scan(dandori)
    visit(page, server, "/datasets")
    write(media, "sets/later/a.jpg")
    scan(dandori)
    with page.expect_download() as download:
        click(page, "CSV")
    assert "sets/later" not in download.value.path().read_text()

    visit(page, server, "/sql", query="SELECT 1 AS old")
    page.get_by_label("Query").fill("SELECT count(*) AS objects FROM objects")
    page.get_by_label("Snapshot").select_option(first)
    expect(page.locator("tbody")).to_have_text("10")


def test_sources_with_one_name_stay_apart(page, server, media, dandori, tmp_path):
    early = scan(dandori)
    other = tmp_path / "backup/media"
    write(other, "sets/city/only.jpg")
    scan(dandori, other)
    dandori("catalog", "mark", other, "default")

    visit(page, server, "/datasets", at=early)
    click(page, "Folders")
    expect(page.get_by_label("Source")).to_have_value(str(media))
    visit(page, server, "/folders")
    click(page, "sets/")
    click(page, "Datasets")
    expect(page.locator("tbody tr")).to_have_count(4)

    for box in page.get_by_label("Select sets/city").all():
        box.check()
    click(page, "Check fit of selected", "button")
    page.get_by_label("Capacity").fill("1 GB")
    page.keyboard.press("Enter")
    sources = page.locator("tbody td:nth-child(2)")
    expect(sources).to_have_text([str(media), str(other)])
    click(page, "Sources")
    expect(page.get_by_role("row", name="backup")).to_contain_text("Default")


def test_an_expired_report_is_not_an_empty_folder(page, server, media, dandori, tmp_path):
    scan(dandori)
    reports = list((tmp_path / "data/catalog").glob("**/data/*.parquet"))
    assert reports
    for report in reports:
        report.unlink()
    visit(page, server, "/folders", prefix="sets/city/")
    expect(shown(page)).to_contain_text("These objects cannot be listed")
    expect(page.get_by_role("link", name="CSV")).to_have_count(0)
    visit(page, server, "/breakdown", prefix="sets/city/")
    expect(shown(page).get_by_role("alert")).to_be_visible()
    expect(page.get_by_role("link", name="Pins")).to_be_visible()


def test_two_people_on_two_nodes_share_one_catalog(page, new_page, site):
    write(site.folder / "media", "sets/city/a.jpg", "sets/rural/a.jpg")
    site.run("catalog", "scan", "media", "--datasets", "sets/*")
    pages = [far_user(page, site.nodes[0]), far_user(new_page(), site.nodes[1])]
    for each, node in zip(pages, site.nodes, strict=True):
        visit(each, node, "/dataset", name="sets/city")
    for each, owner in zip(pages, ["Ada", "Grace"], strict=True):
        click(each, "Settings", "button")
        each.get_by_label("Owner").fill(owner)
        each.get_by_role("button", name="Save settings").dblclick()
        expect(page.locator(".figures")).to_contain_text("Ada")
    expect(pages[1].locator("#notice")).to_contain_text("Someone has changed these settings")
    pages[1].reload()
    expect(pages[1].locator(".figures")).to_contain_text("Ada")


def test_settings_and_pins(page, server, media, dandori):
    scan(dandori)
    visit(page, server, "/dataset", name="sets/city")

    def save(owner):
        click(page, "Settings", "button")
        page.get_by_label("Fewest objects").fill("1,000")
        page.get_by_label("Owner").fill(owner)
        page.keyboard.press("Enter")

    dandori("catalog", "configure", "city", "--description", "A colleague's")
    save("<b>me</b>")
    expect(page.locator("#notice")).to_contain_text("Someone has changed these settings")
    page.reload()
    save("<b>me</b>")
    expect(page.locator(".figures")).to_contain_text("<b>me</b>")
    expect(page.locator(".banner")).to_contain_text("Out of bounds")
    expect(shown(page)).to_contain_text("A colleague's")

    click(page, "Pin", "button")
    page.get_by_label("Name of the pin").fill("run 1")
    page.keyboard.press("Enter")
    click(page, "run 1")
    expect(page.get_by_role("row", name="jpg")).to_contain_text("30 B")
    audit(page, "dark")
    write(media, "sets/city/later.jpg")
    scan(dandori)
    click(page, "Pins")
    click(page, "Changes since")
    expect(page.locator("tbody tr")).to_have_text([re.compile("later.jpg")])
    page.go_back()
    click(page, "Remove", "button")
    assert page.get_by_role("dialog").evaluate("it => it.scrollWidth <= it.clientWidth")
    click(page, "Remove pin", "button")
    expect(shown(page)).to_contain_text("No pins yet")


def test_a_sync_is_planned_followed_and_stopped(page, server, media, dandori, tmp_path):
    write(media, "sets/city/large.bin", size=4_000_000)
    scan(dandori)
    visit(page, server, "/dataset", name="sets/city")
    click(page, "Sync")
    page.get_by_label("Folder on the server").fill(str(tmp_path / "elsewhere"))
    page.keyboard.press("Enter")
    expect(shown(page).get_by_role("alert")).to_contain_text("sync_folders")
    copy = tmp_path / "copies/city"
    page.get_by_label("Folder on the server").fill(str(copy))
    page.keyboard.press("Enter")
    expect(page.locator(".figures dd").first).to_contain_text("5 files")
    assert not copy.exists()
    audit(page)

    plan = page.url
    page.goto(f"{plan}&bandwidth=10KB")
    click(page, "Start this sync", "button")
    expect(page.locator(".card .badge")).to_have_text("Copying")
    listed = dandori("catalog", "syncs", "--server", server.url, "--json")
    assert [sync["state"] for sync in json.loads(listed.stdout)["syncs"]] == ["copying"]
    click(page, "Stop", "button")
    expect(page.locator(".card .badge")).to_have_text("Stopped")

    page.goto(plan)
    click(page, "Start this sync", "button")
    expect(page.locator(".card .badge")).to_have_text(["Whole", "Stopped"])
    assert (copy / "large.bin").stat().st_size == 4_000_000
    audit(page, "dark")

    page.goto(f"{plan}&glob=*.absent")
    expect(shown(page)).to_contain_text("No file matches")

    # A plan that removes files does not start under a form that no longer says so.
    write(copy, "mine.txt")
    page.goto(f"{plan}&delete=true")
    page.get_by_label("Remove other files").uncheck()
    click(page, "Start this sync", "button")
    expect(page.locator("#notice")).to_contain_text("nothing was started")
    assert (copy / "mine.txt").exists()
    page.get_by_label("Remove other files").check()
    click(page, "Start this sync", "button")
    expect(shown(page)).to_contain_text("1 other file removed")
