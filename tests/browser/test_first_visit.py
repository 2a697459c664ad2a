"""An empty API that needs a key, and has no worker."""

import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

KEY = "a-key-for-the-browser-tests"


@pytest.fixture
def origin(processes, redis_url):
    return processes.api(redis_url, ODDONE_ADMIN_KEY=KEY).url


def enter(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_it_asks_for_a_key_and_keeps_it_no_longer_than_asked(page):
    page.goto("/#/deliveries")
    expect(page.get_by_label("API key")).to_be_focused()
    enter(page, "wrong")
    expect(page.get_by_role("alert")).to_have_text("That key was not accepted.")
    enter(page, f" {KEY} ")
    expect(page.get_by_role("region", name="Add a receiver")).to_be_visible()
    page.reload()
    expect(page.get_by_role("region", name="Add a receiver")).to_be_visible()
    assert KEY not in page.content() + page.url

    other = page.context.new_page()
    other.goto("/")
    other.get_by_label("Remember").check()
    enter(other, KEY)
    expect(other.get_by_role("heading", level=1)).to_have_text("Fleets")
    third = page.context.new_page()
    third.goto("/")
    third.get_by_role("button", name="Sign out").click()
    expect(third.get_by_label("API key")).to_be_visible()


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_copied_command_works_and_stale_results_and_outages_are_named(page):
    page.goto("/")
    enter(page, KEY)
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    subprocess.run(command, shell=True, check=True, env={"PATH": os.environ["PATH"], "ODDONE_ADMIN_KEY": KEY})

    expect(page.get_by_role("row").filter(has_text="pumps")).to_contain_text("stale")
    page.goto("/#/alerts")
    expect(page.get_by_role("alert")).to_contain_text("stale")
    page.goto("/#/fleets/pumps")
    expect(page.get_by_role("alert")).to_contain_text("stale: no worker is running")
    page.context.set_offline(True)
    expect(outage := page.get_by_text("not answering")).to_be_visible()
    expect(page.get_by_text("1 event in the last 7d")).to_be_visible()
    page.context.set_offline(False)
    expect(outage).to_have_count(0)
