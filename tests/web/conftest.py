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
def browser():
    """Chromium, or with `TEST_BROWSER=firefox` the system's Firefox, which Playwright drives over WebDriver BiDi.

    Firefox ESR 153 needs Playwright 1.58 for that; 1.66 cannot drive it.
    """
    is_firefox = os.environ.get("TEST_BROWSER") == "firefox"
    if not (path := (shutil.which("firefox") or shutil.which("firefox-esr")) if is_firefox else chromium_path()):
        reason = "no Firefox is on PATH" if is_firefox else "no Chromium is on PATH, or named by CHROMIUM"
        if os.environ.get("CI") == "true":  # `.ci/run` and GitHub both set it.
            pytest.fail(reason)
        pytest.skip(reason)
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        if is_firefox:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=path)
        else:
            yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def tab(browser):
    """A page that fails its test if a script throws, or if the content security policy has to step in."""
    faults = []
    as_it_is = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")  # For Firefox.
    with browser.new_context(viewport={"width": 1280, "height": 800}, **as_it_is) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield page
    assert not faults


@pytest.fixture
def page(tab, served):
    """Signed in."""
    tab.goto(served.link())
    tab.wait_for_selector("[name=query]:focus")
    return tab
