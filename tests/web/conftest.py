import os
import shutil

import pytest

from tests.web import sample
from tests.web.serving import QUIET, chromium_path, serving


@pytest.fixture
def served(repo):
    with serving(repo) as running:
        yield running


@pytest.fixture
def ids(book):
    return sample.add_cases(book) | sample.add_board(book)


@pytest.fixture(scope="module")
def playwright():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=8_000)
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="module")
def browser(playwright):
    """Chromium, or with `TEST_BROWSER=firefox` the system's Firefox, which Playwright drives over WebDriver BiDi."""
    if os.environ.get("TEST_BROWSER") == "firefox":
        path = shutil.which("firefox") or shutil.which("firefox-esr")
        return playwright.firefox.launch(channel="moz-firefox", executable_path=path)
    if not (path := chromium_path()):
        reason = "no Chromium is on PATH, or named by CHROMIUM"
        if os.environ.get("CI") == "true":  # `.ci/run` and GitHub both set it.
            pytest.fail(reason)
        pytest.skip(reason)
    return playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def tab(browser):
    """A page that fails its test if a script throws, or if the content security policy has to step in."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.set_default_timeout(10_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield page
    assert not faults


@pytest.fixture
def page(tab, served):
    """Signed in."""
    tab.goto(served.link())
    tab.wait_for_selector("[name=query]:focus")
    return tab
