"""Each export, loaded by the program that it is meant for."""

import collections
import gzip
import json
import os
import pty
import re
import subprocess
from xml.etree import ElementTree

import pytest

from support.browser import UNAVAILABLE, open_browser
from support.consumers import (
    firefox_profiler, firefox_weights, open_in_speedscope, pprof, pprof_weights, speedscope_weights,
)
from support.farstack import BIN, Farstack
from support.page import (
    BLOCKED, FAULTS, JIT, KERNEL, MILLISECOND, OFF_CPU, RUNNABLE, WINDOW_TOO_SMALL, Frame, Run,
    make_capture,
)
from support.programs import build_program

FORMATS = "folded perf-script pprof speedscope firefox trace svg".split()
SVG = "{http://www.w3.org/2000/svg}"

HOSTILE = "</script>]]>&\"\\;\n\x1b[31m\udcff\uffff"
SHOWN = "</script>]]>&\"\\;\\x0a\\x1b[31m\\xff\uffff"

MAIN, PARSE = Frame("main", 3), Frame("parse", 10, inlined="peek")
READ = Frame("sys_read", file="vmlinux", kind=KERNEL)
RUNS = [
    Run([MAIN, PARSE], 30),
    Run([MAIN, Frame("parse", 12), READ], 20, start=30 * MILLISECOND),
    Run([MAIN, Frame("walk"), Frame("walk"), Frame(HOSTILE, file=HOSTILE, kind=JIT)], 10,
        start=100 * MILLISECOND, period=2 * MILLISECOND),
    Run([Frame("walk")], 5, start=200 * MILLISECOND, end=WINDOW_TOO_SMALL),
    Run([Frame("work")], 7, thread=HOSTILE, tid=11),
    Run([MAIN, Frame("lock")], 1, 300 * MILLISECOND, 400 * MILLISECOND, event=OFF_CPU,
        state=BLOCKED),
    Run([MAIN, Frame("yield")], 4, 700 * MILLISECOND, event=OFF_CPU, state=RUNNABLE),
    Run([MAIN, Frame("touch")], 6, period=1000, event=FAULTS),
]
# Self and total of the main thread, in samples and in milliseconds.
SAMPLES = {"main": (0, 60), "parse": (0, 50), "peek": (30, 30), "sys_read": (20, 20),
           "walk": (5, 15), SHOWN: (10, 10), "[truncated]": (0, 5)}
TIMES = {**SAMPLES, "main": (0, 70), "walk": (5, 25), SHOWN: (20, 20)}
WAITS = {"main": (0, 404), "lock": (0, 400), "[blocked]": (400, 400), "yield": (0, 4),
         "[runnable]": (4, 4)}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """export(format, *options, runs=) gives the exported file."""
    farstack = Farstack(tmp_path_factory.mktemp("exports"))

    def run(name, *options, runs=RUNS):
        capture = make_capture(farstack.folder / "in.fstk", runs, command=HOSTILE)
        path = farstack.folder / f"{name}.{'svg' if name == 'svg' else 'json'}"
        farstack.run("export", capture, "--format", name, "-o", path, *options)
        return path

    return run


@pytest.fixture(scope="module")
def browser():
    if UNAVAILABLE:
        pytest.skip(UNAVAILABLE)
    with open_browser("--enable-unsafe-swiftshader") as running:
        yield running


def boxes_of(path):
    """Each box's name, and the rest of its tooltip."""
    return [title.text.split("\n") for title in ElementTree.parse(path).iter(SVG + "title")]


def test_pprof_shows_the_same_times_and_samples(export):
    path = export("pprof")
    assert pprof_weights(path) == {**TIMES, "work": (7, 7)}
    assert pprof_weights(path, "-sample_index=samples") == {**SAMPLES, "work": (7, 7)}


def test_pprof_has_lines_inlined_frames_and_labels(export):
    path = export("pprof")
    lines = pprof_weights(path, "-lines")
    assert lines["parse src/app.c:10"] == (0, 30) and lines["parse src/app.c:12"] == (0, 20)
    assert "peek (inline)" in pprof(path, "-top")
    assert pprof_weights(path, "-tagfocus=thread=script") == {"work": (7, 7)}
    assert re.search(r"tid: Total .*\n.*75.0ms .*: 10\n.*7.0ms .*: 11\n", pprof(path, "-tags"))


def test_pprof_weighs_waits_by_their_time_and_labels_their_state(export):
    path = export("pprof", "--event", "off-cpu")
    assert pprof_weights(path, "-tagfocus=state=blocked") == {"main": (0, 400), "lock": (400, 400)}


def test_pprof_of_a_recording_has_its_build_id_and_leads_to_its_instructions(record, tmp_path):
    program = build_program(tmp_path, "native", "split.c").symbols / "split"
    recording = record([program, "ordered", "20", "2000", "0"], "-F", "4999")
    path = tmp_path / "cpu.pb.gz"
    recording.farstack.run("export", recording.path, "--format", "pprof", "-o", path)
    notes = subprocess.run(["readelf", "-n", program], capture_output=True, text=True).stdout
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    assert re.search(rf"Mappings\n\d+: \S+ {program} {build_id} ", pprof(path, "-raw"))

    leaves = collections.Counter()
    for stack in recording.stacks:
        leaves[re.sub(r"_\[.\]$", "", stack.frames[-1])] += stack.samples
    weights = pprof_weights(path, "-sample_index=samples")
    assert {name: own for name, (own, _) in weights.items() if own} == leaves
    listing = pprof(path, "-sample_index=samples", "-disasm=largest")
    counts = re.findall(r"^ +(\d+) +\d+ +[0-9a-f]+: ", listing, re.MULTILINE)
    assert sum(map(int, counts)) == leaves["largest"] > 0


@pytest.mark.parametrize("name, options, expected", [
    ("speedscope", [], TIMES),
    ("speedscope", ["--weight", "samples"], SAMPLES),
    ("speedscope", ["--event", "off-cpu"], WAITS),
    ("trace", [], TIMES),
    ("trace", ["--event", "off-cpu"], WAITS),
])
def test_speedscope_shows_the_same_totals(export, browser, name, options, expected):
    open_in_speedscope(browser, export(name, *options))
    assert speedscope_weights(browser) == expected


def test_the_firefox_profiler_shows_the_same_totals_threads_and_markers(export):
    with firefox_profiler(export("firefox")) as query:
        assert firefox_weights(query) == SAMPLES
        assert firefox_weights(query, "t-1") == {"work": (7, 7)}
        markers = query("thread", "markers", "--thread", "t-0")["byType"]
        assert [marker["markerName"] for marker in markers] == [SHOWN]


def test_the_firefox_profiler_weighs_waits_by_their_time(export):
    with firefox_profiler(export("firefox", "--event", "off-cpu")) as query:
        assert firefox_weights(query) == WAITS


def test_a_trace_has_one_slice_while_a_frame_lasts_and_none_across_a_pause(export):
    jittered = Run([MAIN], 1, start=50 * MILLISECOND + 300_000)
    events = json.loads(export("trace", runs=RUNS[:3] + [jittered]).read_text())["traceEvents"]
    slices = [(event["name"], event["ts"], event["dur"]) for event in events if event["ph"] == "X"]
    assert slices == [
        ("main", 0, 51_000), ("parse", 0, 50_000), ("peek", 0, 30_000),
        ("sys_read", 30_000, 20_000),
        *((name, 100_000, 20_000) for name in ("main", "walk", "walk", SHOWN)),
    ]
    assert [(event["name"], event["ts"]) for event in events if event["ph"] == "i"] == [
        (SHOWN, 500_000)]


def test_a_trace_of_an_event_that_is_not_time_counts_its_samples(export):
    events = json.loads(export("trace", "--event", "page-faults").read_text())["traceEvents"]
    assert [(event["name"], event["dur"], event["args"]["samples"])
            for event in events if event["ph"] == "X"] == [("main", 6, 6), ("touch", 6, 6)]


def test_a_flame_graph_gives_each_box_its_weight(export):
    boxes = boxes_of(export("svg"))
    assert boxes[0] == ["all", "72 samples, 82.0 ms, 100.00%"]
    assert ["parse", "50 samples, 50.0 ms, 60.98%, in app"] in boxes
    in_xml = SHOWN.replace("\uffff", "\\xef\\xbf\\xbf")
    assert [f"app/{in_xml}", "7 samples, 7.00 ms, 8.54%"] in boxes


def test_a_flame_graph_zooms_and_searches_in_a_browser(export, browser):
    def box(name):
        return (f"[...document.querySelectorAll('#boxes svg')]"
                f".find(box => box.firstChild.textContent.startsWith('{name}\\n'))")

    def share(name):
        return browser.evaluate(f"{box(name)}.children[1].getBoundingClientRect().width / "
                                f"{box('all')}.children[1].getBoundingClientRect().width")

    browser.open(export("svg"))
    assert share("peek") == pytest.approx(30 / 82, abs=0.001)
    browser.evaluate(box("parse") + ".children[1]").click()
    assert (share("peek"), share("work")) == (pytest.approx(30 / 50, abs=0.001), 0)
    browser.evaluate("window.prompt = () => 'walk', 0")
    browser.evaluate("document.getElementById('search')").click()
    assert browser.evaluate("document.getElementById('search').textContent") == "walk: 30.5%"
    assert browser.errors() == []


def test_folded_weighs_waits_by_their_time_unless_told_to_count(export):
    assert export("folded", "--event", "off-cpu").read_text().split()[1::2] == [
        "400000000", "4000000"]
    counted = export("folded", "--event", "off-cpu", "--weight", "samples")
    assert counted.read_text().split()[1::2] == ["1", "4"]


@pytest.mark.parametrize("name", FORMATS)
def test_no_format_passes_on_an_escape_or_invalid_utf8(export, name):
    data = export(name).read_bytes()
    if name == "pprof":
        assert SHOWN.encode() in gzip.decompress(data) and b"\x1b[31m" not in gzip.decompress(data)
    else:
        assert "\x1b" not in data.decode() and "x1b[31m" in data.decode()


@pytest.mark.parametrize("name", FORMATS)
def test_an_empty_profile_is_said_to_be_empty(farstack, name):
    capture = make_capture(farstack.folder / "empty.fstk", [])
    assert "the profile is empty" in farstack.run("export", capture, "-f", name, "-o", "out").stderr
    if name in ("speedscope", "firefox", "trace", "svg"):
        assert "This profile is empty" in (farstack.folder / "out").read_text()


def test_the_consumers_load_an_empty_profile(export, browser):
    assert "of 0 total" in pprof(export("pprof", runs=[]), "-top")
    open_in_speedscope(browser, export("speedscope", runs=[]))
    assert "This profile is empty" in browser.evaluate("document.body.innerText")
    with firefox_profiler(export("firefox", runs=[])) as query:
        assert firefox_weights(query) == {}
    assert boxes_of(export("svg", runs=[])) == []


def test_a_name_that_ends_in_gz_is_compressed(export):
    plain = export("firefox")
    Farstack(plain.parent).run("export", "in.fstk", "--format", "firefox", "-o", "out.json.gz")
    assert gzip.decompress((plain.parent / "out.json.gz").read_bytes()) == plain.read_bytes()


def test_a_full_disk_fails_a_compressed_export(farstack):
    capture = make_capture(farstack.folder / "in.fstk", RUNS)
    result = farstack.run("export", capture, "--format", "pprof", "-o", "/dev/full", check=False)
    assert result.returncode == 2 and "No space left" in result.stderr


def test_binary_output_is_refused_on_a_terminal(tmp_path):
    capture = make_capture(tmp_path / "in.fstk", RUNS)
    ours, theirs = pty.openpty()
    with os.fdopen(ours), os.fdopen(theirs) as terminal:
        result = subprocess.run([BIN / "farstack", "export", capture, "--format", "pprof"],
                                stdout=terminal, stderr=subprocess.PIPE, text=True, timeout=60)
    assert result.returncode == 2 and "to a terminal" in result.stderr
