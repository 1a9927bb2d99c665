"""The page's flame graph, against the workload's own timers and against stacks made up here."""

import base64
import json
import random
import re
import shutil
import sqlite3
import zlib
from contextlib import closing

import pytest
from pytest import approx

from lab.browser import DOWN, ENTER, LEFT, RIGHT, UP, chromium
from lab.host import REPOSITORY, WHORL, require_root, run, scratch_folder
from lab.recording import record
from lab.workloads import workload

MARKUP = "</script><img src=x onerror=alert(1)>"
SAMPLED, BLOCKED = 3, 2
FRAMES = """
const whole = document.querySelector('.flame').getBoundingClientRect().width;
return [...document.querySelectorAll('.flame > *')].map(frame => ({
  name: frame.ariaLabel.split('; ')[0], label: frame.ariaLabel, element: frame,
  share: frame.getBoundingClientRect().width / whole, bands: frame.style.cssText,
}));
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


def page_of(profile, *options):
    page = profile.with_name(f"{profile.stem}{''.join(options)}.html")
    run([WHORL, "report", profile, "-o", page, *options])
    return page


@pytest.fixture(scope="module")
def job():
    """The profile, and the seconds that each step took."""
    require_root("eBPF")
    with scratch_folder() as folder:
        made = record(folder, workload("work"), "compute:0.9", "sleep:0.6", "scalar:0.3")
        yield (
            folder / "job.whorl",
            {f"step_{name}": step["wall_s"] for name, step in made.truth["steps"].items()},
        )


def frames(browser):
    """The widest of each name."""
    found = sorted(browser.script(FRAMES), key=lambda frame: frame["share"])
    return {frame["name"]: frame for frame in found}


def current(browser):
    identity = browser.find(".flame").get_dom_attribute("aria-activedescendant")
    return browser.find(f"#{identity}").accessible_name.split("; ")[0]


def matched_share(browser, query):
    browser.find("#flame input").clear()
    browser.find("#flame input").send_keys(query)
    return float(re.search(r"([\d.]+)%", browser.find("#flame .matched").text)[1]) / 100


@pytest.mark.timed
def test_widths_colours_and_searches_agree_with_the_timers(browser, job):
    profile, steps = job
    shares = {name: wall_s / sum(steps.values()) for name, wall_s in steps.items()}
    browser.open(page_of(profile))
    drawn = frames(browser)

    assert {name: drawn[name]["share"] for name in steps} == approx(shares, abs=0.03)
    assert re.findall(r"--(\w+)\)", drawn["step_sleep"]["bands"])[-1] == "idle"
    assert {"compute", "idle"} <= set(re.findall(r"--(\w+)\)", drawn["main"]["bands"]))
    assert matched_share(browser, "STEP_SL") == approx(shares["step_sleep"], abs=0.03)
    assert matched_share(browser, "step_s[cl]*") == approx(1 - shares["step_compute"], abs=0.03)
    # Each of these frames calls others that match, whose time must not count again.
    assert matched_share(browser, "work") == approx(1, abs=0.03)


@pytest.mark.timed
def test_the_graph_follows_the_timelines_zoom(browser, job):
    profile, steps = job
    browser.open(page_of(profile))
    browser.button("Zoom in").click()
    start_s, end_s = map(float, re.findall(r"[\d.]+", browser.find(".range").text))
    drawn = frames(browser)

    assert drawn.get("step_scalar", {"share": 0})["share"] < 0.03
    assert drawn["step_compute"]["share"] == approx(
        (steps["step_compute"] - start_s) / (end_s - start_s), abs=0.06
    )
    browser.find("#flame .plot").send_keys("0")
    assert frames(browser)["step_scalar"]["share"] > 0.1


def test_mouse_and_finger(browser, job):
    from selenium.webdriver import ActionChains

    source = (REPOSITORY / "tests/workloads/work/arithmetic.c").read_text()
    line = source[: source.index("void step_compute")].count("\n") + 1
    page = page_of(job[0])
    browser.open(page)
    browser.script("document.querySelector('.flame').scrollIntoView()")
    ActionChains(browser.driver).move_to_element(
        frames(browser)["step_compute"]["element"]
    ).perform()
    name, binary, place, total, own = browser.find("#tip").text.splitlines()[:5]

    assert (name, binary) == ("step_compute", "work")
    assert place.endswith(f"arithmetic.c:{line}")
    assert total.startswith("Total") and own.startswith("Self")

    frames(browser)["step_sleep"]["element"].click()
    assert frames(browser)["step_sleep"]["share"] == approx(1)
    assert "step_compute" not in frames(browser)
    browser.button("All frames").click()
    assert "step_compute" in frames(browser)

    browser.open(page, width=390)
    browser.tap(frames(browser)["step_sleep"]["element"])
    assert browser.find("#tip").text.startswith("step_sleep\n")
    assert "step_compute" in frames(browser)
    browser.tap(frames(browser)["step_sleep"]["element"])
    assert "step_compute" not in frames(browser)


def test_keys_alone(browser, job):
    browser.open(page_of(job[0]))
    graph, path = browser.find(".flame"), []
    while "step_compute" not in path and len(path) < 20:
        graph.send_keys(DOWN)
        path.append(current(browser))

    assert "main" in path and path[-1] == "step_compute"
    graph.send_keys(RIGHT)
    assert current(browser) == "step_sleep" == browser.find("#tip b").text
    graph.send_keys(LEFT, ENTER)
    assert "step_sleep" not in frames(browser)
    graph.send_keys(UP)
    assert current(browser) == path[-2] and "step_sleep" in frames(browser)
    graph.send_keys("/")
    browser.driver.switch_to.active_element.send_keys("step_scalar", ENTER)
    assert frames(browser)["step_scalar"]["share"] == approx(1)


def test_the_table_has_the_rows_of_the_fingerprint_and_leads_to_the_graph(browser, job):
    functions = json.loads(run([WHORL, "report", job[0], "--format=json"]))["functions"]
    browser.open(page_of(job[0]))
    browser.find("#functions .link").click()

    assert browser.texts("#functions td:first-child") == [row["name"] for row in functions]
    assert browser.find(".flame > .match").accessible_name.startswith(f"{functions[0]['name']}; ")


def test_a_redacted_page_has_the_graph_without_its_names(browser, job):
    def everything(page):
        text = page.read_text()
        packed = re.findall(r'"(?:flame|packed)":"(.*?)"', text)
        return text + "".join(zlib.decompress(base64.b64decode(each)).decode() for each in packed)

    secrets, redacted = ["step_", "run_call", "arithmetic.c"], page_of(job[0], "--redact")
    browser.open(redacted)

    assert [word for word in secrets if word in everything(page_of(job[0]))] == secrets
    assert [word for word in secrets if word in everything(redacted)] == []
    assert browser.texts("#functions td:first-child")[0] in frames(browser)


def test_a_page_without_a_graph_says_why(browser, job, tmp_path):
    run([WHORL, "report", job[0], "-o", tmp_path / "bare.json"])
    browser.open(page_of(tmp_path / "bare.json"))
    assert "needs the profile" in browser.find("#flame").text
    assert browser.texts("#functions td")

    shutil.copy(REPOSITORY / "tests/fixtures/formats/version-3.whorl", tmp_path / "old.whorl")
    browser.open(page_of(tmp_path / "old.whorl"))
    assert "did not record" in browser.find("#flame").text


def make_up_stacks(profile, wide, deep):
    """Half of every time goes to a very deep stack, and half to a bush of WIDE functions."""
    seeded = random.Random(18)
    names = [MARKUP, "ping", "pong", "bottom", "bush"]
    names += [f"f{seeded.randbytes(60).hex()}" for _ in range(wide)]
    nodes = [(1, 0, 1), (2, 1, 5)]
    nodes += [(3 + i, seeded.randint(2, 2 + i), 6 + i) for i in range(wide)]
    nodes += [(3 + wide + i, 2 + wide + i if i else 1, 2 + i % 2) for i in range(deep)]
    nodes.append((len(nodes) + 1, len(nodes), 4))
    with closing(sqlite3.connect(profile)) as database, database:
        for table in "functions", "locations", "lines", "nodes", "stack_samples", "positions":
            database.execute(f"DELETE FROM {table}")
        for number, name in enumerate(names, 1):
            database.execute("INSERT INTO functions VALUES (?, 0, ?, 0, 0)", (number, name))
            database.execute("INSERT INTO locations VALUES (?, 1, ?)", (number, number))
            database.execute("INSERT INTO lines VALUES (?, 0, ?, 0, 0)", (number, number))
        database.executemany("INSERT INTO nodes VALUES (?, ?, ?)", nodes)
        (bin_ns,) = database.execute("SELECT value FROM facts WHERE name = 'bin_ns'").fetchone()
        rows = database.execute(
            "SELECT bin, ns, thread, state, call, stack, work FROM times WHERE state IN (?, ?)",
            (SAMPLED, BLOCKED),
        ).fetchall()
        pieces = wide // len(rows)
        database.executemany(
            "INSERT INTO stack_samples (thread, state, call, stack, work, node, time_ns, ns,"
            " path, span_ns) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, 0)",
            [
                (*key, node, int(number * bin_ns), share_ns)
                for number, ns, *key in rows
                for node, share_ns in [(len(nodes), ns // 2)]
                + [(seeded.randint(2, 2 + wide), ns // 2 // pieces) for _ in range(pieces)]
            ],
        )


def test_huge_and_hostile_stacks_make_a_small_page_with_the_same_totals(browser, job, tmp_path):
    shutil.copy(job[0], tmp_path / "job.whorl")
    make_up_stacks(tmp_path / "job.whorl", wide=40000, deep=10000)
    page = page_of(tmp_path / "job.whorl")
    browser.open(page)
    drawn = frames(browser)

    assert page.stat().st_size < 1.6e6
    assert (drawn["bush"]["share"], drawn["ping"]["share"]) == approx((0.5, 0.5), abs=0.02)
    assert drawn[MARKUP]["element"].text == MARKUP and browser.texts("img") == []
    assert "bottom" not in drawn and browser.button("Show deeper calls").is_displayed()

    assert matched_share(browser, "p?ng") == approx(0.5, abs=0.02)
    assert matched_share(browser, "bottom") == approx(0.5, abs=0.02)
    browser.find("#flame input").send_keys(ENTER)
    assert frames(browser)["bottom"]["share"] == approx(1)
    assert browser.complaints() == []
