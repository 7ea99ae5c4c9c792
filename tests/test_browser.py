"""The built book and a live widget, in a real browser that can reach nothing but this machine."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from tools.store_outputs import KERNEL, KERNEL_ENVIRONMENT

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    path.relative_to(ROOT).with_suffix(".html").as_posix()
    for pattern in ("chapters/*.ipynb", "chapters/reference/*.md")
    for path in ROOT.glob(pattern)
)
CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH, and CHROMIUM is not set")

PHONE = {"width": 390, "height": 800}
PROSE = """() => {
    const article = document.querySelector('article').cloneNode(true);
    article.querySelectorAll('pre, code, mjx-container, .cell').forEach(e => e.remove());
    return article.textContent;
}"""


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 1100}) as context:
        context.set_default_timeout(120_000)
        yield context.new_page()


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    folder = tmp_path_factory.mktemp("book")
    builder = shutil.which("jupyter-book", path=Path(sys.executable).parent)
    subprocess.run([builder, "build", ROOT, "--quiet", "--path-output", folder], check=True)
    return folder / "_build" / "html"


def is_local(url):
    """Whether the address is a file that exists and, if it has an anchor, holds that too."""
    link = urlsplit(url)
    target, anchor = Path(url2pathname(link.path)), f'id="{unquote(link.fragment)}"'
    exists = link.scheme == "file" and target.is_file()
    return exists and (not link.fragment or anchor in target.read_text("utf-8"))


@pytest.mark.parametrize("name", PAGES)
def test_a_page_works_offline(page, book, name):
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.goto((book / name).as_uri())

    untypeset = page.locator("article .math:not(:has(mjx-container))")
    expect(untypeset).to_have_count(0, timeout=60_000)
    unknown_command = "mjx-merror, mjx-mtext[style*='color: red']"
    assert not page.locator("mjx-container", has=page.locator(unknown_command)).all_text_contents()
    assert "$" not in page.evaluate(PROSE), "maths was left as text"
    unloaded = "all => all.filter(image => !image.naturalWidth).map(image => image.alt)"
    assert not page.eval_on_selector_all("img", unloaded)
    links = page.eval_on_selector_all("article a[href], nav a[href]", "all => all.map(a => a.href)")
    assert not [url for url in set(links) if url.startswith("file:") and not is_local(url)]
    assert not [url for url in requests if not (url.startswith("data:") or is_local(url))]

    page.eval_on_selector_all("details", "all => all.forEach(fold => fold.open = true)")
    for widget in page.locator(".explore").all():
        picture = widget.locator("img:visible")  # using it fails unless there is exactly one
        for slider in widget.locator("input").all():
            start, seen = slider.input_value(), set()
            for position in ("0", slider.get_attribute("max"), start):
                slider.fill(position)
                seen.add(picture.get_attribute("src"))
            assert len(seen) > 1, f"a slider does nothing at {picture.get_attribute('alt')}"

    page.set_viewport_size(PHONE)
    page.wait_for_function(
        f"document.documentElement.scrollWidth <= {PHONE['width']}", timeout=5000
    )
    # Jupyter Book 1 declares this constant twice on every page, which does no harm.
    assert not [fault for fault in faults if "THEBE_JS_URL" not in fault]


@pytest.fixture
def lab(tmp_path):
    """The address of JupyterLab, open on the playground's cells up to its first widget."""
    chapter = nbformat.read(ROOT / "chapters" / "playground.ipynb", as_version=4)
    code = [cell.source for cell in chapter.cells if cell.cell_type == "code"]
    last = next(i for i, source in enumerate(code) if "explore(" in source)
    notebook = nbformat.v4.new_notebook(metadata={"kernelspec": KERNEL})
    (tmp_path / "cells.py").write_text("\n".join(code[: last + 1]), encoding="utf-8")
    notebook.cells = [nbformat.v4.new_code_cell("%run cells.py")]
    nbformat.write(notebook, tmp_path / "live.ipynb")

    environment = {k: v for k, v in os.environ.items() if k not in KERNEL_ENVIRONMENT}
    for folder in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        environment[folder] = str(tmp_path / ".jupyter")
    environment["JUPYTER_TOKEN"] = token = secrets.token_hex()
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            deadline = time.monotonic() + 120
            while not any(tmp_path.glob(".jupyter/jpserver-*-open.html")):
                assert server.poll() is None and time.monotonic() < deadline, "Lab did not start"
                time.sleep(0.2)
            (info,) = tmp_path.glob(".jupyter/jpserver-*.json")
            yield f"{json.loads(info.read_text())['url']}lab/tree/live.ipynb?token={token}"
        finally:
            server.terminate()


def test_dragging_a_live_slider_redraws_its_picture(page, lab):
    page.goto(lab)
    page.get_by_text("(ipykernel) | Idle").wait_for()
    page.locator(".jp-CodeCell .cm-content").click()
    page.keyboard.press("Control+Enter")
    picture = page.locator("img.widget-image")
    picture.wait_for()
    before = picture.screenshot()
    source = picture.get_attribute("src")

    slider = page.locator(".widget-slider").first
    track = slider.locator(".noUi-base")
    end = {"x": track.bounding_box()["width"] - 1, "y": 1}
    slider.locator(".noUi-handle").drag_to(track, target_position=end, force=True)
    expect(picture).not_to_have_attribute("src", source, timeout=120_000)
    assert picture.screenshot() != before
