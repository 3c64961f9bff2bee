"""What every command that reads a profile prints: hostile names, empty profiles, colour, width."""

import json
import re
import unicodedata

import pytest

from support.farstack import BIN, Farstack
from support.perf_data import HIPERF_SYMBOLS, USER_PART, PerfData, hiperf_symbols
from support.terminal import on_terminal

# The ? becomes a byte that is not UTF-8.
HOSTILE = "evil\033[2J\033]0;title\a\n\r\x9b\u202e<?>" + "漢字✅e\u0301" * 30
TEXT_VIEWS = [
    "report FILE", "report FILE --sort thread,process,file,function,line,address",
    "report FILE --callers", "report FILE --callees evil*", "info FILE", "annotate evil* FILE",
    "diff FILE OTHER", "resolve FILE -o out.fstk", "export FILE --format folded",
    "export FILE --format perf-script", "annotate evil FILE", "annotate * FILE",
]


def recording(name, samples):
    data = PerfData()
    data.name(7, name[:15])
    data.map(7, 0x10000, 0x1000, f"/{name}.so")
    data.features[HIPERF_SYMBOLS] = hiperf_symbols(
        (f"/{name}.so", 0x1000, [(0x1100, 0x100, name), (0x1200, 0x100, "main")]))
    for time in range(samples):
        data.sample(7, time + 1, [USER_PART, 0x10100, 0x10210])
    return data.file_form().replace(b"<?>", b"<\xff>")


@pytest.fixture(scope="module")
def farstack(tmp_path_factory):
    farstack = Farstack(tmp_path_factory.mktemp("output"))
    for name, samples in ("hostile", 30), ("hostile2", 40), ("empty", 0), ("empty2", 0):
        (farstack.folder / name).write_bytes(recording(HOSTILE, samples))
    return farstack


def printed(farstack, view, name, *settings, columns=80):
    words = view.replace("FILE", name).replace("OTHER", f"{name}2").split()
    with on_terminal(["env", *settings, BIN / "farstack", *words], farstack.folder,
                     farstack.environment, columns) as terminal:
        assert terminal.finish() in (0, 1, 2, 3)
    return terminal.output.decode().replace("\r\n", "\n")


def width(line):
    return sum(0 if unicodedata.combining(character)
               else 2 if unicodedata.east_asian_width(character) in "WF" else 1
               for character in line)


@pytest.mark.parametrize("view", [*TEXT_VIEWS, "dump FILE", "report FILE --json"])
def test_hostile_names_reach_a_terminal_as_text(farstack, view):
    text = printed(farstack, view, "hostile", "NO_COLOR=1")
    assert "evil" in text or view.startswith("resolve")
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]", text)


@pytest.mark.parametrize("view", ["report FILE", "report FILE --callers", "diff FILE OTHER"])
def test_tables_of_wide_characters_fit_the_terminal(farstack, view):
    rows = [line for line in printed(farstack, view, "hostile", "NO_COLOR=1").splitlines()
            if re.match(r" *[\d.+-]+%", line)]
    assert rows and max(map(width, rows)) <= 80


def test_only_a_terminal_that_wants_colour_gets_it(farstack):
    assert "\033[1m" in printed(farstack, "report FILE", "hostile")
    assert "\033" not in printed(farstack, "report FILE", "hostile", "TERM=dumb")
    piped = farstack.run("report", "hostile").stdout
    assert "\033" not in piped and "漢字✅e\u0301" * 30 in piped


def test_json_keeps_a_hostile_name(farstack):
    name = json.loads(farstack.run("annotate", "evil*", "hostile", "--json").stdout)["function"]
    assert name == HOSTILE.replace("?", "\ufffd")


@pytest.mark.parametrize("view", TEXT_VIEWS)
def test_an_empty_profile_says_so(farstack, view):
    assert re.search(r"(is|are) empty|^0 samples", printed(farstack, view, "empty"))
