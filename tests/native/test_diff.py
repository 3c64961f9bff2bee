"""The command `farstack diff`. The unit tests have its statistics and its matching."""

import json
import re
import subprocess
from xml.etree import ElementTree

import junitparser
import pytest

from support.page import FAULTS, Frame, Run, make_capture
from support.programs import build_program

HOSTILE = "</table>`|``*a*&\"\\;\n\x1b[31m\udcff"
SHOWN = "</table>`|``*a*&\"\\;\\x0a\\x1b[31m\\xff"
GATE = ("--fail-above", "10")


@pytest.fixture
def capture(farstack):
    """capture(name, samples of the hostile function, of the rest)."""
    def make(name, tenth=2000, rest=18_000, **fields):
        path = farstack.folder / name
        path.parent.mkdir(exist_ok=True)
        make_capture(path, [Run([Frame("main"), Frame(HOSTILE)], tenth, **fields),
                            Run([Frame("main"), Frame("rest")], rest, **fields)])
        return name

    return make


@pytest.fixture
def diff(farstack):
    return lambda *arguments: farstack.run("diff", *arguments, check=False)


@pytest.fixture
def slower(capture):
    return capture("base.fstk"), capture("new.fstk", 2600)


def test_the_gate_exits_with_1_and_names_the_function(diff, slower):
    result = diff(*slower, *GATE)
    assert result.returncode == 1
    assert re.search(r"10.00% +12.62% +\+26.2% +self +regressed +app +</table>", result.stdout)
    assert result.stdout.endswith(f"  {SHOWN}: self share grew from 10.00% to 12.62% (+26.2%)\n")


@pytest.mark.parametrize("options, status", [
    ([], 0), (["--fail-above", "27"], 0), (["--fail-above", "150%"], 0),
    (["--fail-above", "27", "--absolute"], 1), (["--fail-above", "30", "--absolute"], 0),
    ([*GATE, "--threshold", "15"], 0), ([*GATE, "--function", "rest"], 0),
])
def test_the_options_decide_what_fails(diff, slower, options, status):
    assert diff(*slower, *options).returncode == status


@pytest.mark.parametrize("tenth, rest, words", [(13, 90, "Record for longer"), (0, 0, "is empty")])
def test_too_few_samples_exit_with_3_only_under_a_gate(diff, capture, tenth, rest, words):
    sides = capture("base.fstk", 10, 90), capture("new.fstk", tenth, rest)
    for name in "table markdown json junit svg".split():
        result = diff(*sides, *GATE, "--format", name)
        assert result.returncode == 3
        assert re.search(f"too few samples to tell.*{words}", result.stdout + result.stderr)
    assert diff(*sides).returncode == 0


def test_json_has_both_sides_of_each_function(diff, slower):
    result = diff(*slower, *GATE, "--json")
    answer = json.loads(result.stdout)
    assert (answer["outcome"], answer["new"]["samples"]) == ("failed", 20_600)
    first = answer["functions"][0]
    assert (first["function"], first["verdict"]) == (HOSTILE[:-1] + "\ufffd", "regressed")
    assert first["self"]["base"] == {"samples": 2000, "weight": 2000 * 10**6, "percent": 10}
    assert first["self"]["change_percent"] == pytest.approx(100 * (2600 / 2060 - 1), abs=0.001)
    assert SHOWN in result.stderr


def test_markdown_renders_as_a_table_with_names_as_text(diff, capture):
    sides = capture("<b>*base*.fstk"), capture("new.fstk", 2600)
    text = diff(*sides, *GATE, "--format", "markdown").stdout
    html = subprocess.run(["cmark-gfm", "--unsafe", "--extension", "table"], input=text, text=True,
                          capture_output=True, check=True).stdout
    page = ElementTree.fromstring(f"<body>{html}</body>")
    assert ["".join(cell.itertext()) for cell in page.find("table/tbody/tr")] == [
        SHOWN, "app", "self", "10.00%", "12.62%", "+26.2%", "regressed"]
    assert "".join(page.find("ul/li").itertext()).endswith(" in <b>*base*.fstk")


def test_junit_has_a_failure_for_the_function_and_an_error_for_too_few_samples(
    diff, slower, capture, tmp_path
):
    def results(*sides):
        diff(*sides, *GATE, "--format", "junit", "-o", "out.xml")
        (suite,) = junitparser.JUnitXml.fromfile(str(tmp_path / "out.xml"))
        cases = {case.name: [type(result).__name__ for result in case.result] for case in suite}
        assert (suite.tests, suite.failures + suite.errors) == (len(cases), 1)
        return cases

    assert results(*slower) == {"enough samples": [], SHOWN: ["Failure"], "main": [], "rest": []}
    assert results(slower[0], capture("few.fstk", 1, 9))["enough samples"] == ["Error"]


def test_the_flame_graph_is_red_for_growth_and_blue_for_shrinking(diff, slower):
    def color(*sides):
        root = ElementTree.fromstring(diff(*sides, "--format", "svg").stdout)
        (box,) = [box for box in root.iter("{http://www.w3.org/2000/svg}svg")
                  if (box[0].text or "").startswith(SHOWN)]
        return tuple(bytes.fromhex(box[1].get("fill")[1:]))

    grew, shrank, same = color(*slower), color(*slower[::-1]), color(slower[0], slower[0])
    assert grew[0] > grew[2] + 50 and shrank[2] > shrank[0] + 50 and same[0] == same[2]


@pytest.mark.parametrize("side", ["runs", "runs/*.fstk", "runs/a.fstk,runs/b.fstk"])
def test_a_side_is_a_folder_a_pattern_or_a_list(diff, capture, side):
    paths = [capture("runs/a.fstk"), capture("runs/b.fstk")]
    capture("runs/a.fstk.old")
    base = json.loads(diff(side, capture("a,b.fstk"), "--json").stdout)["base"]
    assert (base["captures"], base["samples"]) == (paths, 40_000)


@pytest.mark.parametrize("arguments, message", [
    (["base.fstk"], "expected BASE and NEW"),
    (["base.fstk", "absent.fstk"], "absent.fstk"),
    (["base.fstk,./base.fstk", "new.fstk"], "given twice"),
    (["base.fstk,", "new.fstk"], "empty name"),
    (["nothing", "new.fstk"], "holds no"),
    (["base.fstk", "new.fstk", "-o", "new.fstk"], "it is the input"),
    (["base.fstk", "new.fstk", "--fail-above", "-1"], "expected a percentage"),
    (["base.fstk", "new.fstk", "--event", "cycles"], "base.fstk"),
])
def test_a_mistake_exits_with_2(diff, slower, tmp_path, arguments, message):
    (tmp_path / "nothing").mkdir()
    result = diff(*arguments)
    assert result.returncode == 2 and message in result.stderr


def test_an_event_is_chosen_by_name(diff, capture):
    sides = capture("base.fstk", event=FAULTS), capture("new.fstk", 4000, event=FAULTS)
    assert "only cpu-clock is compared" in diff(*sides).stderr
    assert "count grew" in diff(*sides, *GATE, "--absolute", "--event", "page-faults").stdout


def test_a_slower_function_is_found_across_two_real_builds(diff, record, tmp_path):
    def record_build(percent, *flags):
        build = build_program(tmp_path / percent, "native", "split.c", *flags)
        command = [build.stripped / "split", "ordered", "100", "800", percent]
        return record(command, "-F", "9999", "--symbols", build.symbols).path

    sides = record_build("0"), record_build("900", "-falign-functions=256")
    result = diff(*sides, "--fail-above", "100")
    assert result.returncode == 1 and "  tenth: self share grew" in result.stdout
