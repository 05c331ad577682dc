"""The console, in Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import Record, Reply, ids
from support.process import PATIENCE

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
VIEWER_TOKEN = "viewer-secret-0123456789ab"


@pytest.fixture
def page():
    """Fails the test if a page throws, opens an alert, or asks any other host for anything."""
    expect.set_options(timeout=PATIENCE * 1000)
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
        browser.close()
    assert not faults


def test_a_dead_letter_is_redriven_and_a_review_resolved(fleet, gateway, page):
    trouble = {"order-1": Reply(400), "order-2": Reply(400), "order-3": Reply(500, charge=True)}
    gateway.script = lambda call: trouble.get(call.id, Reply())
    fleet.job(reconcile=False, on_unknown="review")
    fleet.send(ids(5))
    worker = fleet.start()
    fleet.entries("dead", 2)
    fleet.entries("review", 1)
    trouble.clear()

    page.goto(worker.url)
    expect(page.get_by_role("img", name="Age of the oldest job")).to_be_visible()
    page.get_by_role("navigation").get_by_role("link", name="Dead letters").click()
    page.get_by_label("Id", exact=True).fill("order-1")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="1 entry")).to_be_visible()
    page.get_by_role("link", name="order-1").click()
    page.get_by_role("button", name="Redrive").press("Enter")
    expect(page.get_by_label("Note for the audit log")).to_be_focused()
    page.keyboard.type("mended")
    page.keyboard.press("Enter")
    expect(page.get_by_text("redrive by local")).to_contain_text("mended")
    page.get_by_role("link", name="Follow this job").click()
    expect(page.locator("main .heading .badge")).to_have_text("done")
    assert gateway.charged()["order-1"] == 1
    assert gateway.charged()["order-2"] == 0

    page.get_by_role("navigation").get_by_role("link", name="Dead letters").click()
    page.get_by_role("button", name="Redrive all").click()
    page.get_by_role("dialog", name="Redrive: 1 entry").get_by_role("button", name="Redrive").click()
    expect(page.get_by_text("No dead letters")).to_be_visible()

    page.get_by_role("navigation").get_by_role("link", name="Review").click()
    page.get_by_role("link", name="order-3").click()
    expect(page.get_by_text(next(call.key for call in gateway.calls if call.id == "order-3")).first).to_be_visible()
    page.get_by_role("button", name="Mark done").click()
    page.get_by_role("dialog").get_by_role("button", name="Mark done").click()
    expect(page.get_by_text("done by local")).to_be_visible()
    fleet.assert_charged_once(ids(5))
    assert fleet.cli_json("review", "list") == []

    page.get_by_role("navigation").get_by_role("link", name="Overview").click()
    page.get_by_role("button", name="Pause job charge").click()
    page.get_by_role("dialog").get_by_role("button", name="Pause").click()
    expect(page.get_by_text("Paused: job charge")).to_be_visible()
    worker.kill()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_a_viewer_on_a_phone_sees_hostile_text_as_text_and_has_nothing_to_press(fleet, gateway, page):
    hostile = "<script>alert(1)</script><img src=x onerror=alert(2)>\x1b[2J"
    shown = hostile.replace("\x1b", "\\u001b")
    gateway.script = lambda call: Reply(400)
    fleet.config["admin"]["tokens"] = {"support": {"token": VIEWER_TOKEN, "role": "viewer"}}
    fleet.config["admin"]["mask"] = {"json": ["/card"], "headers": ["secret"]}
    fleet.config["schedules"] = {"yearly": {"cron": "0 9 1 1 *", "zone": "Asia/Shanghai", "job": "charge"}}
    fleet.job()
    headers = {"id": hostile, "tenant": hostile, "secret": "hush"}
    fleet.produce([Record(json.dumps({"card": "4242", "to": hostile}), headers=headers)])
    worker = fleet.start()
    fleet.entries("dead", 1)

    page.set_viewport_size({"width": 375, "height": 720})
    page.goto(f"{worker.url}/#/dead")
    page.get_by_label("Token").fill("a wrong one")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    page.get_by_label("Token").fill(VIEWER_TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="1 entry")).to_be_visible()
    expect(page.locator("main button")).to_have_text(["Filter"])
    page.get_by_role("link", name="<script>").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(shown)
    expect(page.locator("pre")).to_contain_text("<script>alert(1)</script>")
    text = page.locator("main").inner_text()
    assert "4242" not in page.locator("pre").inner_text()
    assert "hush" not in text
    assert "\x1b" not in text

    for name, sign in {"Overview": "Workers", "Schedules": "Asia/Shanghai", "Audit": "No decisions yet"}.items():
        assert page.locator("main button, main script, main img").count() == 0
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 375
        page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(page.get_by_text(sign, exact=name == "Overview").first).to_be_visible()
    assert fleet.read("audit") == []
