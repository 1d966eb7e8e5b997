import json
import shutil
from dataclasses import replace
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect, sync_playwright

import cropsynth
from cropsynth.data.datasets import read_dataset, write_dataset
from cropsynth.runs.decisions import read_decisions, write_decision

pytestmark = pytest.mark.usefixtures("brief")
NAME = "<b>x"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def made(scenes, tmp_path_factory):
    root = tmp_path_factory.mktemp("review")
    write_dataset(replace(read_dataset(scenes / "source"), names=[NAME]), root / "source", ["yolo"])
    options = {"source": root / "source", "target": scenes / "target", "count": 4, "effort": 0.04}
    cropsynth.adapt(**options, out=root / "run")
    return root / "run", options


@pytest.fixture
def run(made, tmp_path):
    return shutil.copytree(made[0], tmp_path / "run")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


def press(page, key):
    with page.expect_response("**/decisions"):
        page.keyboard.press(key)


def test_reviewing_reloading_and_rebuilding(made, run, serve, browser):
    page = browser.new_page()
    page.goto(serve(run).url)
    page.select_option("#kind", "generated")
    page.select_option("#verdict", "accepted")
    page.select_option("#class", NAME)
    expect(page.locator("#classes")).to_have_text(NAME)
    assert page.locator("#classes b, option b").count() == 0
    expect(page.locator("#views img")).to_have_count(2)
    expect(page.locator("#picture path").first).to_be_visible()
    page.keyboard.press("l")
    expect(page.locator("#picture path").first).to_be_hidden()

    name = page.inner_text("#name")
    for key in "rru":
        press(page, key)
    assert read_decisions(run) == {run / "generated" / name: False}
    page.reload()
    page.select_option("#verdict", "reviewed")
    expect(page.locator("#grid figcaption")).to_have_text(["rejected by you"])

    assert (run / "dataset/images" / name).exists()
    assert cropsynth.adapt(**made[1], out=run)["accepted"] == 3
    assert not (run / "dataset/images" / name).exists()
    press(page, "a")  # The page is from before the rebuild.
    expect(page.locator("#status")).to_contain_text("Not saved")


def test_ten_thousand_images_keep_the_page_small(run, serve, browser):
    server = serve(run)
    server.items = (server.items * 10_000)[:10_000]
    page = browser.new_page()
    page.goto(server.url)
    expect(page.locator("#count")).to_contain_text("1 of 10000")
    page.keyboard.press("PageDown")
    press(page, "a")
    expect(page.locator("#count")).to_contain_text("42 of 10000; 1 reviewed")
    assert page.locator("#grid figure").count() == 40


def status(server, path, body=None, **headers):
    connection = HTTPConnection(*server.server_address)
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    return connection.getresponse().status


def test_only_its_own_page_is_answered_and_only_with_the_runs_images(run, serve, scenes):
    server = serve(run)
    decision = {"item": 0, "accept": True, "stamp": server.stamp}
    assert server.server_address[0] == "127.0.0.1"
    for headers in (
        {"Origin": "http://other.test"},
        {"Host": "other.test"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert (
            status(server, "/image/0", **headers)
            == status(server, "/decisions", decision, **headers)
            == 403
        )
    assert status(server, "/decisions", decision | {"accept": "yes"}) == 400
    assert not read_decisions(run)
    assert status(server, "/image/0") == 200
    server.items[0].path.unlink()
    server.items[0].path.symlink_to(scenes / "test/images/day_000.jpg")
    for path in ("/image/0", "/run.json", "/image/../run.json", "/image/99999"):
        assert status(server, path) == 404


def test_a_decision_survives_a_torn_line_and_never_passes_to_another_picture(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name)
    write_decision(tmp_path, tmp_path / "a", False)
    with (tmp_path / "review.jsonl").open("a") as file:
        file.write('{"image": "b", "sha')
    write_decision(tmp_path, tmp_path / "b", True)
    (tmp_path / "a").write_text("another picture")
    assert read_decisions(tmp_path) == {tmp_path / "b": True}
    (tmp_path / "a").write_text("a")
    assert read_decisions(tmp_path) == {tmp_path / "a": False, tmp_path / "b": True}
