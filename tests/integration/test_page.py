"""The HTML pages, in a real browser. Opening one fails on any console message or request."""

import base64
import json
import os
import re
import subprocess
import zlib

import pytest

from lab.browser import DOWN, LEFT, RIGHT, chromium
from lab.host import REPOSITORY, WHORL, require_root, run, scratch_folder
from lab.plans import target
from lab.recording import record as record_in
from lab.workloads import openmpi, workload

FORMATS = REPOSITORY / "tests/fixtures/formats"
MARKUP = "</script><img src=x onerror=alert(1)>"
PIPELINE = """
mkdir -p 'secret-project/<'; cd secret-project
dd if=/dev/zero of=large bs=100 count=40000 status=none
cp large "$1"; head -c 77 large >'{{script}}'; head -c 5 large >"$2"
md5sum large "$1" >sums; sh ../secret-step.sh
"""
BROKEN_WORDS = """
const broken = [], texts = document.createTreeWalker(document.querySelector('main'), 4);
while (texts.nextNode())
  for (const word of texts.currentNode.data.matchAll(/(?<!\\S)[A-Za-z0-9]{2,15}(?!\\S)/g)) {
    const range = new Range();
    range.setStart(texts.currentNode, word.index);
    range.setEnd(texts.currentNode, word.index + word[0].length);
    if (range.getClientRects().length > 1) broken.push(word[0]);
  }
return broken;
"""
CLIPPED_TABLES = """
return [...document.querySelectorAll('.scroll:has(table), html')]
    .filter(box => box.scrollWidth > box.clientWidth).map(box => box.textContent.slice(0, 40));
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


def page_of(profile, folder, *options):
    run([WHORL, "report", profile, "--format=html", "-o", folder / "page.html", *options])
    return folder / "page.html"


@pytest.fixture(scope="module")
def pipeline():
    require_root("eBPF")
    with scratch_folder() as folder:
        (folder / "secret-step.sh").write_text("read line <sums\n")
        names = [MARKUP, "\x1b[2J\u202eevil<!--"]
        job = record_in(folder, "sh", "-ec", PIPELINE, "secret-argument", *names)
        yield folder / "job.whorl", job.fingerprint


@pytest.fixture(scope="module")
def wide_pages(tmp_path_factory):
    """A report with nodes and predictions, and a comparison: the pages with the most columns."""
    folder = tmp_path_factory.mktemp("wide")
    run([WHORL, "merge", *FORMATS.glob("version-3.n?.whorl"), "-o", folder / "job.whorl"])
    (folder / "bare.json").write_text(json.dumps({"schema": 1, "name": "bare", "cores": 64}))
    machines = [f"--from={FORMATS / 'target-1.json'}", f"--to={folder / 'bare.json'}"]
    compared = [folder / "job.whorl", FORMATS / "version-1.json"]
    run([WHORL, "compare", *compared, "-o", folder / "compare.html"])
    return page_of(folder / "job.whorl", folder, *machines), folder / "compare.html"


def column(browser, number):
    return browser.texts(f"#file-table tbody td:nth-child({number})")


def test_the_first_screen_has_verdict_budget_findings_and_glyph(browser, tmp_path):
    profile = FORMATS / "version-1.whorl"
    text = run([WHORL, "report", profile])
    browser.open(page_of(profile, tmp_path), height=720)

    assert browser.texts("h1") == [text.splitlines()[0]]
    assert "The load is imbalanced" in browser.texts(".findings li")[0]
    assert browser.texts(".parts > *")[0] == "compute"
    assert len(browser.texts(".glyph title")) == 12
    assert browser.find("#overview").rect["y"] + browser.find("#overview").rect["height"] < 720
    assert "no RAPL" in browser.find("#figures").text
    assert "did not record them" in browser.find("#links").text


def test_a_change_is_shown_and_only_a_checked_job_is_healthy(browser, tmp_path):
    def overview(**keys):
        saved = tmp_path / "run.json"
        saved.write_text(json.dumps({"schema": 1, "wall_s": 2, "findings": []} | keys))
        browser.open(page_of(saved, tmp_path))
        return browser.find("#overview").text

    finding = {"id": "garbage-collection", "change": {"environment": {"A": "-Xms1g -Xmx1g"}}}

    assert "export A='-Xms1g -Xmx1g'" in overview(findings=[finding])
    assert "Healthy: " in overview(healthy=True)
    assert "cannot tell whether the job is healthy" in overview()


def test_the_heat_map_shows_which_rank_waits(browser, tmp_path):
    """In that run, rank 1 waited for half of each step."""
    browser.open(page_of(FORMATS / "version-1.whorl", tmp_path))
    heat = browser.find("#lanes .plot")
    work = []
    for rank in range(2):
        heat.send_keys(*[LEFT] * 99, *[RIGHT] * 20, *[DOWN] * rank)
        tips = [heat.send_keys(RIGHT) or browser.find("#tip").text for _ in range(10)]
        assert all(f"rank {rank}" in tip for tip in tips)
        work.append(sum(int(re.search(r"(\d+)% work", tip)[1]) for tip in tips) / 10)

    assert work[0] > 85
    assert 35 < work[1] < 65


def test_zoom_and_hover(browser, tmp_path):
    from selenium.webdriver import ActionChains

    def in_view():
        return [float(number) for number in re.findall(r"[\d.]+", browser.find(".range").text)]

    browser.open(page_of(FORMATS / "version-1.whorl", tmp_path), height=1400)
    plot, whole, ticks = browser.find("#timeline .plot"), in_view(), browser.texts("#lanes text")
    ActionChains(browser.driver).move_to_element(plot).perform()
    assert "busy cores" in browser.find("#tip").text

    ActionChains(browser.driver).click_and_hold(plot).move_by_offset(240, 0).release().perform()
    start, end = in_view()
    assert start == pytest.approx(0.44 * whole[1], abs=0.06 * whole[1])
    assert end - start == pytest.approx(0.26 * whole[1], abs=0.06 * whole[1])
    assert browser.texts("#lanes text") != ticks

    plot.send_keys("0")
    assert in_view() == whole
    browser.button("Zoom in").click()
    assert in_view()[1] - in_view()[0] == pytest.approx(whole[1] / 2, rel=0.15)
    assert browser.complaints() == []


def test_the_file_table_sorts_and_searches(browser, pipeline, tmp_path):
    browser.open(page_of(pipeline[0], tmp_path))
    browser.find("#files input").send_keys("SECRET-project/")
    browser.button("Writes").click()
    assert column(browser, 1)[0].endswith("/large")
    assert (column(browser, 5)[0], column(browser, 7)[0]) == ("3.8 MiB", "40,000")
    assert column(browser, 11)[0].split()[0] == "dd"

    browser.button("Writes").send_keys("\n")
    writes = [int(text.replace(",", "")) for text in column(browser, 7)]
    assert writes == sorted(writes) and writes[-1] == 40000
    assert all("secret-project/" in path for path in column(browser, 1))

    browser.button("Path").click()
    assert column(browser, 1)[-1].endswith("/{{script}}")
    assert column(browser, 5)[-1] == "77 B"
    assert {"dd", "cp", "md5sum"} <= set(browser.texts("#pipeline .step text"))


def test_the_file_search_takes_the_globs_of_whorl_files(browser, pipeline, tmp_path):
    browser.open(page_of(pipeline[0], tmp_path))
    for glob in "*.so.?", "secret-*/[l-m]arge", "/usr/*/[!l]*", "lib[[:lower:]].so*":
        listed = json.loads(run([WHORL, "files", pipeline[0], "--path", glob, "--format=json"]))
        browser.find("#files input").clear()
        browser.find("#files input").send_keys(glob)
        browser.script("arguments[0].click()", browser.button("Show more"))

        assert listed and sorted(column(browser, 1)) == sorted(row["path"] for row in listed)


@pytest.mark.parametrize("width", [390, 700])
def test_narrow_pages_keep_their_words_whole(browser, wide_pages, width):
    for page in wide_pages:
        browser.open(page, width=width)
        browser.script("document.querySelectorAll('details').forEach(item => item.open = true)")

        assert browser.script(BROKEN_WORDS) == []
        assert width > 390 or browser.script(CLIPPED_TABLES) == []


def test_sentences_have_no_keys_and_no_bare_thousands(browser, wide_pages, pipeline, tmp_path):
    names = "code, pre, h1, svg, .path, .flame, #overview p:has(b), #machine"
    names += ", #links table, #functions table"
    for page in *wide_pages, page_of(pipeline[0], tmp_path):
        browser.open(page)
        browser.script(f"document.querySelectorAll('{names}').forEach(item => item.remove())")
        text = re.sub(r"\S*/\S*", "", browser.find("main").text)

        assert re.findall(r"\b[a-z]+_[a-z_]+|\b[a-z]{2,}\.[a-z]{4,}|`|(?<![.\d])\d{4,}", text) == []
    assert re.search(r"\d,\d{3} requests to", text)


def test_a_tap_leaves_the_values_until_the_next(browser, tmp_path):
    browser.open(page_of(FORMATS / "version-1.whorl", tmp_path), width=390)
    whole = browser.find(".range").text

    browser.tap(browser.find("#timeline .plot"), slip=8)
    assert "busy cores" in browser.find("#tip").text
    assert browser.find("#timeline .cursor").is_displayed()
    assert browser.find(".range").text == whole

    browser.tap(browser.find("#lanes .plot"))
    assert "rank" in browser.find("#tip").text
    assert not browser.find("#timeline .cursor").is_displayed()

    browser.tap(browser.find("#overview .stack > *"))
    assert browser.find("#tip").text.startswith("compute: ")

    browser.tap(browser.find("h1"))
    assert not browser.find("#tip").is_displayed()


def test_links_bring_their_section_to_the_top(browser, pipeline, tmp_path):
    def top(anchor):
        return browser.script(
            "return arguments[0].getBoundingClientRect().top", browser.find(anchor)
        )

    page = page_of(pipeline[0], tmp_path)
    browser.open(page)
    for link in browser.driver.find_elements("css selector", "nav a"):
        browser.script("arguments[0].click()", link)
        assert 0 <= top(link.get_dom_attribute("href")) < 20, link.text
    for anchor in "#pipeline", "#size":
        browser.open(page, anchor=anchor)
        assert 0 <= top(anchor) < 20


def test_the_request_says_why_its_memory_is_not_the_peak(browser, tmp_path):
    mib = {"peak": 700, "node_peak": 400, "charged_peak": 430, "mapped_file": 70}
    memory = {f"{key}_bytes": size << 20 for key, size in mib.items()}
    (tmp_path / "job.json").write_text(json.dumps({"schema": 1, "wall_s": 9, "memory": memory}))
    browser.open(page_of(tmp_path / "job.json", tmp_path))
    (sentence,) = [text for text in browser.texts("#size .about") if "peak memory" in text]

    assert "700 MiB" in browser.find("#figures").text
    assert "500 MiB" in browser.find("#size table").text
    assert re.findall(r"(\d+) MiB", sentence) == ["500", "700", "400", "70", "30"]


def test_steps_mpi_calls_and_live_threads(browser, tmp_path):
    place = {"name": "solver::step<double>(int)", "file": "/src/solver.cc", "line": 42}
    steps = [
        {"command": ["bwa", "a b", MARKUP], "start_s": 0, "wall_s": 60, "peak_bytes": 3 << 30},
        {"command": ["gzip"], "start_s": 60, "wall_s": 20, "runs": 1500, "failures": 2},
    ]
    position = {"ranks": [0, 1, 2, 5], "is_waiting": True, "frames": [{"name": "MPI_Recv"}, place]}
    call = {"name": "MPI_Recv", "share": 0.4, "callers": [place | {"share": 0.3}]}
    fingerprint = {"schema": 1, "wall_s": 80, "commands": steps}
    fingerprint |= {"mpi": {"ranks": 6, "calls": [call]}, "stacks": {"positions": [position]}}
    (tmp_path / "job.json").write_text(json.dumps(fingerprint))
    browser.open(page_of(tmp_path / "job.json", tmp_path))
    bar, whole = (browser.find(f"#steps tr + tr .track{part}").rect for part in (" > *", ""))

    assert browser.texts("#steps td:first-child") == [
        f"bwa 'a b' '{MARKUP}'",
        "gzip (1,500 runs, 2 failed)",
    ]
    assert (bar["x"] - whole["x"]) / whole["width"] == pytest.approx(0.75, abs=0.01)
    assert re.search(
        r"MPI_Recv.*40%.*30%.*step.*solver.cc:42", browser.texts("#mpi-calls tbody")[0]
    )
    assert re.match(r"ranks 0-2, 5waiting.*MPI_Recv.*cc:42", browser.texts("#positions tbody")[0])


def test_names_stay_text(browser, pipeline, tmp_path):
    browser.open(page_of(pipeline[0], tmp_path))
    browser.find("#files input").send_keys("secret-project/")
    paths = column(browser, 1)

    assert any(path.endswith(MARKUP) for path in paths)
    assert any(path.endswith("\\x1b[2J\\u202eevil<!--") for path in paths)
    assert MARKUP in browser.find(".command").text
    assert browser.texts("img") == []
    assert len(browser.texts("script")) == 2


def test_a_reader_without_scripts_gets_the_text_report(tmp_path):
    fingerprint = {
        "schema": 1,
        "wall_s": 1,
        "program": MARKUP,
        "job": {"name": MARKUP},
        "bound": "io",
    }
    (tmp_path / "job.json").write_text(json.dumps(fingerprint))
    page = page_of(tmp_path / "job.json", tmp_path).read_text()

    assert "most of the time went to file I/O." in page.partition("<script")[0]
    assert "<img" not in page


@pytest.mark.parametrize("form", ["text", "json", "html"])
def test_a_redacted_report_has_no_argument_path_or_name(pipeline, form):
    def everything(*options):
        text = run([WHORL, "report", pipeline[0], f"--format={form}", *options])
        packed = re.search(r'"packed":"(.*?)"', text)
        rows = zlib.decompress(base64.b64decode(packed[1])).decode() if packed else ""
        return text.replace(packed[1], rows) if packed else text

    secrets = ["secret", pipeline[0].parent.name, "/var/tmp", "/usr/", "evil", "onerror"]
    redacted = everything("--redact")

    assert "secret" in everything()
    assert [secret for secret in secrets if secret in redacted] == []
    assert not re.search(rf"\b{re.escape(os.uname().nodename)}\b", redacted)
    assert "requests to " in redacted


def test_a_redacted_fingerprint_keeps_its_figures_and_opens(browser, pipeline, tmp_path):
    saved = tmp_path / "shared.json"
    run([WHORL, "report", pipeline[0], "--redact", "--format=json", "-o", saved])
    redacted, whole = json.loads(saved.read_text()), pipeline[1]
    browser.open(page_of(saved, tmp_path))

    assert all(redacted[key] == whole[key] for key in ("budget", "io", "timeline", "wall_s"))
    assert (redacted["command"], redacted["redacted"]) == (["program 1"], True)
    assert all(re.fullmatch(r"file \d+", path) for path in column(browser, 1))


def test_redaction_covers_imports_and_older_fingerprints():
    finding = {"id": "small-io", "paths": ["/a/secret x"], "summary": "Requests to .../secret x."}
    fingerprint = {
        "schema": 1,
        "wall_s": 1,
        "command": ["/home/secret.py"],
        "job": {"id": "secret", "name": "secret", "user": "secret", "partition": "secret"},
        "containers": [{"runtime": "docker", "image": "secret:1"}],
        "gaps": [{"id": "ranks-outside", "advice": "Do this:\nsrun secret"}],
        "findings": [finding],
        "links": {
            "top": [{"from": {"name": "secret.py"}, "to": {"name": "secret", "is_outside": True}}]
        },
        "unavailable": {
            "energy": "cannot read '/home/a secret/x'",
            "io": "cannot reach the daemon at 'secret/socket'",
            "mpi": "on secret1, on secret2, the hook failed",
        },
    }
    command = [WHORL, "report", "-", "--redact", "--format=json"]
    result = subprocess.run(command, input=json.dumps(fingerprint), capture_output=True, text=True)

    assert (result.returncode, result.stderr) == (0, "")
    assert "secret" not in result.stdout
    assert "small-io" in result.stdout


def test_predictions_are_those_of_place(browser, tmp_path):
    machines = [f"--from={FORMATS / 'target-1.json'}", f"--to={tmp_path / 'targets'}"]
    (tmp_path / "targets").mkdir()
    for each in (
        target("slow", cores=1),
        target(MARKUP, cores=8),
        target("tiny", memory={"bytes": 1e3}),
    ):
        (tmp_path / "targets" / f"{len(json.dumps(each))}.json").write_text(json.dumps(each))
    profile = FORMATS / "version-1.whorl"
    ranking = json.loads(run([WHORL, "place", profile, *machines, "--format=json"]))["ranking"]
    browser.open(page_of(profile, tmp_path, *machines))

    assert browser.texts("#predictions td:first-child") == [MARKUP, "slow"]
    assert f"{ranking[1]['wall_s']:.1f} s" in browser.texts("#predictions td:nth-child(2)")[1]
    assert "Not tiny" in browser.find("#predictions").text
    assert browser.find("#size pre").text.startswith(f"# For {MARKUP}\n#SBATCH")

    browser.open(page_of(profile, tmp_path))
    assert browser.find("#size pre").text in run([WHORL, "size", profile])


def test_ranks_get_a_matrix_of_their_messages(browser, record, scratch):
    tcp = ["--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "lo"]
    record(*openmpi(3), *tcp, workload("mpi-openmpi"), "allreduce", "0.2", "0")
    browser.open(page_of(scratch / "job.whorl", scratch))

    assert browser.find(".matrix").get_attribute("width") == "3"
    assert [text for text in browser.texts("#lanes text") if "rank" in text] == [
        "rank 0",
        "rank 1",
        "rank 2",
    ]


@pytest.mark.parametrize(
    "wrapper, options, said",
    [
        ([], [], "too little CPU time"),
        ([], ["--light"], "not measured"),
        (["env", "WHORL_WITHOUT=tasks"], [], "only from /proc"),
    ],
)
def test_what_was_not_measured_says_why(browser, record, scratch, wrapper, options, said):
    record("sleep", "0.05", wrapper=wrapper, options=options)
    browser.open(page_of(scratch / "job.whorl", scratch))
    text = browser.find("main").text

    assert said in text
    assert not re.search(r"NaN|undefined|null|Infinity", text)


def hollow(value):
    """Every key is left, and nearly every value is null."""
    if isinstance(value, list):
        return [hollow(item) for item in value[:3]]
    return {key: hollow(item) for key, item in value.items()} if isinstance(value, dict) else None


def test_any_valid_fingerprint_draws(browser, pipeline, tmp_path):
    for fingerprint in (
        {},
        hollow(pipeline[1]) | {"unavailable": {}},
        json.loads((FORMATS / "version-1.json").read_text()),
    ):
        (tmp_path / "job.json").write_text(json.dumps(fingerprint | {"schema": 1, "wall_s": 0}))
        browser.open(page_of(tmp_path / "job.json", tmp_path))
        assert not re.search(r"NaN|undefined|\bnull|Infinity", browser.find("main").text)


def test_dark_narrow_and_on_paper(browser, pipeline, tmp_path):
    def shade():
        return int(
            re.search(r"\d+", browser.find("body").value_of_css_property("background-color"))[0]
        )

    browser.open(page_of(pipeline[0], tmp_path), width=400, dark=True)
    assert shade() < 50
    assert browser.driver.execute_script("return document.documentElement.scrollWidth") <= 400

    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert shade() == 255
    assert not browser.find("nav").is_displayed()

    browser.open(tmp_path / "page.html", dark=True)
    browser.find("#theme").send_keys("\n")
    assert shade() > 200


def test_a_comparison_shows_the_set_up_first_and_the_functions(browser, tmp_path):
    runs = [FORMATS / "version-4.small.whorl", FORMATS / "version-4.whorl"]
    run([WHORL, "compare", *runs, "-o", tmp_path / "page.html"])
    browser.open(tmp_path / "page.html")
    names = browser.texts("td:first-child")

    assert (names[0], "compute_steps" in names, "train (train.py)" in names) == (
        "MPI ranks",
        True,
        False,
    )


def test_the_page_of_a_comparison(browser, pipeline, tmp_path):
    other = tmp_path / "<img src=x>.json"
    other.write_text((FORMATS / "version-1.json").read_text())
    command = [WHORL, "compare", pipeline[0], other]
    run([*command, "-o", tmp_path / "page.html"])
    browser.open(tmp_path / "page.html")

    assert browser.texts("h1")[0] in " ".join(run(command).split())
    assert len(browser.texts(".glyph")) == 2
    assert "writes" in browser.texts("td:first-child")
    assert browser.texts("img") == []
