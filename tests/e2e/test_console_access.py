"""Signing in and out of the console, and its view of the audit trail."""

from browsing import audit, click, expect_status, log_in, visit
from playwright.sync_api import expect
from teams import CONFIG, secret
from test_api import WAIT
from test_sign_in import SIGN_IN, as_person


def test_a_key_signs_in_acts_is_named_and_signs_out(serve, page):
    server = serve(config=CONFIG)
    server.create(WAIT, "billing")
    server.create(WAIT, "orders-us")
    execution = server.begin(server.create(WAIT, "orders-eu"), name="order-4711")
    page.goto(f"{server.url}/?key={secret(server, 'orders-operator')}&search=eu")
    assert page.url == f"{server.url}/?search=eu"
    expect(page.locator("#signed-in")).to_contain_text("operator")
    expect(page.locator("main")).to_contain_text("orders-eu")
    for hidden in ["billing", "orders-us", "New workflow", "Audit"]:
        expect(page.get_by_role("link", name=hidden, exact=True)).to_have_count(0)
    assert page.goto(f"{server.url}/audit").status == 403
    expect(page.locator("main")).to_contain_text("needs the role admin")

    visit(page, server, "/execution", arn=execution)
    click(page, "Stop", "button")
    click(page, "Stop execution", "button")
    expect_status(page, "Aborted")
    expect(page.locator("#figures")).to_contain_text("Started bykey:server")
    expect(page.locator("#figures")).to_contain_text("Stopped bykey:orders-operator")

    page.locator("#signed-in").click()
    expect(page.locator("#account")).to_contain_text("operator for orders-*")
    audit(page)
    click(page, "Sign out", "button")
    expect(page.locator("main")).to_contain_text("Sign in to use the console")
    assert not page.context.cookies()

    log_in(page, server)
    click(page, "Audit")
    rows = page.locator("#listing tbody tr")
    expect(rows).to_have_count(6)
    audit(page, "dark")
    page.get_by_label("Only refusals").check()
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("ReadAudit")
    page.get_by_label("Only refusals").uncheck()
    page.get_by_label("Target").fill("4711")
    expect(rows).to_have_count(2)
    click(page, "orders-eu:order-4711")
    expect_status(page, "Aborted")

    page.context.clear_cookies()
    click(page, "Redrive", "button")
    expect(page.locator("#notice")).to_contain_text("no longer signed in")


def test_a_person_is_named_and_signs_out_at_the_proxy(serve, page):
    server = serve(config=SIGN_IN)
    page.set_extra_http_headers(as_person(server, "<b>ana</b>", "orders,staff"))
    page.goto(server.url)
    page.get_by_role("button", name="Signed in as <b>ana</b>").click()
    expect(page.locator("#account")).to_contain_text("read-only for every workflow")
    expect(page.get_by_role("link", name="Sign out")).to_have_attribute("href", "/oauth2/sign_out")
