"""The HTML page, in a real browser."""

import os
import shutil

import pytest
import triage_kit as kit
from playwright.sync_api import sync_playwright

from compat.report import html

ODD = "</pre></script><img src=x onerror=alert(1)>'\"><b id=made>{{ 1 }}"


@pytest.fixture
def page():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH")
    assert program, "CI has to install chromium"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser.new_page()
        browser.close()


def test_the_page_in_a_browser(page, tmp_path, compat):
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "large.html"
    compat("report", kit.large(tmp_path / "evidence"), "--html", path, status=1)
    page.goto(path.as_uri())
    rows, lit = page.locator(".grid tbody:not([hidden])"), page.locator(".map a:not(.dim)")
    assert rows.count() == lit.count() == 500
    assert "in every cell with tensordict<0.3.2 (190 of 475)" in page.inner_text(".cause")
    assert "os=windows and torch>=2.5.1" in page.inner_text("#causes")
    assert page.locator(".timeline .ruled-out").count() == 2

    for key, value in (("os", "macos"), ("os", "windows"), ("python", "3.9")):
        page.click(f"[data-key='axis.{key}'] [value='{value}']")
    assert rows.count() == lit.count() == 50
    page.reload()
    assert page.inner_text("#shown") == "50 of 500"
    page.fill("#search", "torch 2.6.0")
    assert rows.count() == 10
    page.click("[data-show-cause]")
    assert rows.count() == 190
    page.click("#clear")

    page.click(".map a.failed")
    opened = page.locator(".more:not([hidden])")
    assert "from tensordict.tensorclass import NonTensorStack" in opened.inner_text()
    assert "compat run --cell py3.9-linux-tensordict@0.3.0-torch@2.2.2" in opened.inner_text()

    def lightness(scheme):
        page.emulate_media(color_scheme=scheme)
        return page.evaluate(
            "['backgroundColor', 'color'].map(p => +getComputedStyle(document.body)[p].match(/\\d+/))"
        )

    (paper, ink), (night, glow) = lightness("light"), lightness("dark")
    assert min(paper, glow) > 200 > 50 > max(ink, night)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    tests = {ODD: kit.failing(f"E: {ODD}", detail=ODD), "b": kit.failing("F: x", known=ODD)}
    odd = tmp_path / "odd.html"
    cells = [kit.cell(tests, dep=f"./{ODD}"), kit.cell({ODD: "passed"}, dep="2")]
    odd.write_text(html.render(kit.judged(cells, problems=[ODD])), encoding="utf-8")
    page.goto(odd.as_uri())
    assert page.locator("img, #made").count() == 0
    assert page.inner_text(".signature") == f"E: {ODD}"
    page.click("[data-key='axis.dep'] button")
    assert rows.count() == 1

    assert complaints == []
    assert {url.partition("#")[0] for url in requests} == {path.as_uri(), odd.as_uri()}
