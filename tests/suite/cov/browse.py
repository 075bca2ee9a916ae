"""Uses the report of `readers.rs` in Chromium, as a person would."""

import pathlib
import shutil
import sys

from playwright.sync_api import sync_playwright

ODD = "<b>&amp;.h"


def names(page):
    return [it.inner_text() for it in page.locator("#index tbody th").all() if it.is_visible()]


def counts(page, line):
    return page.locator(f"#L{line} td").all_inner_texts()[:2]


def use_index(page):
    assert names(page) == ["lib/", ODD, "clip.h", "src/", "app.cu"], names(page)
    page.get_by_role("button", name="Device lines").click()
    page.get_by_role("button", name="Device lines").click()
    assert names(page) == ["src/", "app.cu", "lib/", "clip.h", ODD], names(page)
    page.get_by_label("Group by folder").uncheck()
    page.get_by_role("button", name="Device lines").click()
    assert names(page) == [f"lib/{ODD}", "lib/clip.h", "src/app.cu"], names(page)


def use_pages(page):
    page.get_by_role("link", name="app.cu").click()
    assert page.locator("#source thead th").all_inner_texts()[1:3] == ["Host", "Device"]
    assert [counts(page, line) for line in (4, 7, 10)] == [["2", "7"], ["", "0"], ["2", ""]]
    colour = "line => getComputedStyle(document.querySelector(line)).backgroundColor"
    missed, ran = (page.evaluate(colour, f"#L{line} td:last-child") for line in (7, 8))
    assert missed != ran
    assert page.locator("#L6 mark").inner_text() == "x < 0"
    assert page.locator("#L6 .gap").inner_text() == "Device: x < 0 was never true (false: 7)"

    page.get_by_role("link", name="Coverage").click()
    page.get_by_role("link", name="clip.h").click()
    page.get_by_text("Device: 2 of 2 instances ran").click()
    for clicked, expected in (
        ("clip<0>", ["3", "0"]),
        ("clip<9>", ["5", "5"]),
        ("clip<9>", ["8", "5"]),
    ):
        page.get_by_role("button", name=clicked).click()
        assert [counts(page, line)[1] for line in (2, 3)] == expected

    page.get_by_role("link", name="Coverage").click()
    page.get_by_role("link", name=ODD).click()
    assert page.title() == f"lib/{ODD}"
    text = "// </code><script>document.title = 'ran'</script> &lt;"
    assert page.locator("#L1 code").inner_text() == text


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page, troubles = browser.new_page(), []
    page.set_default_timeout(20_000)
    page.on("pageerror", troubles.append)
    page.on("requestfailed", troubles.append)
    page.goto(pathlib.Path(sys.argv[1]).as_uri())
    use_index(page)
    use_pages(page)
    assert not troubles, troubles
    print("passed")
