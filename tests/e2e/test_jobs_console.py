"""Cluster jobs in the console."""

from browsing import audit, click, log_in
from playwright.sync_api import expect
from schedulers import Local
from teams import CONFIG, bearer
from test_jobs import WAITS, Site, submit
from workflows import output


def test_a_job_is_listed_and_shown_with_its_attempt(serve, page, tmp_path):
    local = Local()
    local.queue += f"\n{CONFIG}"
    site = Site(local, serve, tmp_path)
    execution = site.begin(submit(f"echo '<b>epoch</b> 1'; {WAITS} echo done", JobName="train"))
    job = site.job_when(execution, "RUNNING")
    other_team = site.server.http("/api/v1/jobs", headers=bearer(site.server, "orders-admin"))[1]
    assert other_team["jobs"] == [] and other_team["queues"][0]["running"] == 0

    log_in(page, site.server)
    click(page, "Jobs")
    expect(page.get_by_role("group", name="Queues").locator("tbody td")).to_have_text(
        ["q", "Local", "1", "0"]
    )
    audit(page)
    click(page, "train")
    expect(page.locator("#job")).to_contain_text(job["id"])
    expect(page.locator("#job .badge")).to_have_text("Running")
    expect(page.locator("#log")).to_contain_text("<b>epoch</b> 1")
    audit(page, "dark")

    site.go()
    output(site.wait(execution))
    expect(page.locator("#job .badge")).to_have_text("Succeeded")
    expect(page.locator("#log")).to_contain_text("done")
    click(page, "q")
    expect(page.get_by_text("No job is here")).to_be_visible()
