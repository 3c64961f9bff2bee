"""`farstack top`, on a pseudo-terminal and in a pipe."""

import json
import re
import signal
import subprocess

import pytest

from support.farstack import BIN, Farstack
from support.programs import build_program
from support.terminal import DOWN, ENTER, ESCAPE, LEFT, on_terminal

QUICK = ("-I", "0.25", "-e", "cpu-clock")


@pytest.fixture(scope="module")
def farstack(tmp_path_factory):
    """One cache for all, so that the kernel's symbols are sent once."""
    return Farstack(tmp_path_factory.mktemp("top"))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    build = build_program(tmp_path_factory.mktemp("build"), "native", "annotated.c")
    return build.symbols / "annotated"


@pytest.fixture
def top(farstack):
    return lambda *words, **size: on_terminal(
        [BIN / "farstack", "top", *QUICK, *words], farstack.folder, farstack.environment, **size)


def names(terminal):
    """The last column of the rows on the screen."""
    return [re.split(r"\s{2,}", line)[-1] for line in terminal.lines[3:-1] if "%" in line]


def open_row(terminal, name, key=ENTER):
    terminal.type(f"/{name}{ENTER}")
    terminal.wait_until(lambda: f"with '{name}'" in terminal.text and names(terminal) == [name])
    terminal.type(key)


def test_callers_and_callees_are_those_of_the_source(top, program):
    with top("--", program) as terminal:
        terminal.wait_for("churn", "q quit", "Enter callers")
        open_row(terminal, "churn")
        terminal.wait_until(lambda: "Callers of churn:" in terminal.text
                            and sorted(names(terminal)) == ["dispatch", "twin"])
        open_row(terminal, "twin")
        terminal.wait_until(lambda: "Callers of churn < twin:" in terminal.text
                            and names(terminal) == ["dispatch"])
        terminal.type("c")
        terminal.wait_until(lambda: "Callees of dispatch:" in terminal.text
                            and {"churn", "twin"} <= set(names(terminal)))
        terminal.type(LEFT)
        terminal.wait_for("Callers of churn < twin:")
        terminal.type(ESCAPE)
        terminal.wait_for("Callers of churn:")
        terminal.type("?")
        terminal.wait_for("Any key goes back")
        terminal.type("xp")
        terminal.wait_for("Processes", "annotated (")
        terminal.type(ENTER)
        terminal.wait_for("Functions in annotated (", "churn")
        terminal.type(" " + DOWN)
        terminal.wait_until(lambda: "[frozen]" in terminal.text and terminal.lines[4][:1] == ">")
        terminal.type("q")
        assert (terminal.finish(), terminal.is_restored) == (0, True)


def test_the_screen_follows_the_size_of_the_terminal(top, program):
    with top("--", program) as terminal:
        terminal.wait_for("churn")
        for columns, rows in (1, 1), (12, 3), (50, 8), (150, 40):
            terminal.resize(columns, rows)
            if rows > 4:
                terminal.wait_until(lambda: terminal.lines[-1].startswith("q quit")
                                    and terminal.text.count("q quit") == 1
                                    and "churn" in terminal.text)
        terminal.wait_until(lambda: terminal.lines[-1].endswith("Space freeze"))


@pytest.mark.parametrize("way, status", [
    ("\x03", 0), (signal.SIGTERM, 0), (signal.SIGHUP, 0), (signal.SIGALRM, -signal.SIGALRM),
])
def test_every_way_out_restores_the_terminal(top, way, status):
    with top("--", "sleep", "1000") as terminal:
        terminal.wait_for("q quit")
        assert not terminal.is_restored
        terminal.type(way) if isinstance(way, str) else terminal.process.send_signal(way)
        assert (terminal.finish(), terminal.is_restored) == (status, True)


def test_ctrl_z_gives_the_shell_its_terminal_and_fg_takes_it_back(farstack, program):
    shell = ["env", "PS1=ready>", "bash", "--norc", "--noediting"]
    with on_terminal(shell, farstack.folder, farstack.environment) as terminal:
        terminal.type(f"{BIN}/farstack top {' '.join(QUICK)} -- {program}; echo status $?\n")
        terminal.wait_for("churn")
        terminal.type("\x1a")
        terminal.wait_until(lambda: b"Stopped" in terminal.output and terminal.is_restored)
        terminal.type("fg; echo ended with $?\n")
        terminal.wait_until(lambda: terminal.output.count(b"\033[?1049h") == 2)
        terminal.type("q")
        terminal.wait_until(lambda: b"ended with 0" in terminal.output)
        assert terminal.is_restored


def test_a_command_that_ends_leaves_its_table_and_its_status(top):
    script = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; exit 7"
    with top("--", "sh", "-c", script) as terminal:
        assert (terminal.finish(), terminal.is_restored) == (7, True)
        assert re.search(rb"samples in .*Function", terminal.output.split(b"\033[?1049l")[1], re.S)


def test_a_hostile_thread_name_stays_text(top, program):
    with top("--", program, "\033[2J\n漢字\udcff") as terminal:
        terminal.wait_for("q quit")
        terminal.type("t")
        terminal.wait_for("Threads", r"\x1b[2J\x0a漢字\xff (")
        assert b"\033[2J" not in terminal.output


def test_a_pipe_gets_each_sample_once_and_no_file_is_left(farstack):
    script = "import mmap, time\nfor _ in range(4):\n m = mmap.mmap(-1, 500 * mmap.PAGESIZE)\n" \
             " for i in range(500): m[i * mmap.PAGESIZE] = 1\n time.sleep(0.2)\nprint('noise')"
    words = ("-e", "page-faults:u", "-c", "10", "--call-graph", "fp", "--no-inline",
             "--", "/usr/bin/python3", "-S", "-c", script)
    result = farstack.run("top", "-I", "0.25", "--json", "-n", "0", *words)
    updates = [json.loads(line) for line in result.stdout.splitlines()]
    events = [update["events"][0] for update in updates]
    for event in events:
        assert sum(row["self_samples"] for row in event["rows"]) == event["samples"]
    recorded = farstack.record(words[-4:], *words[:-5]).info["samples"]
    assert sum(event["samples"] for event in events) == pytest.approx(recorded, rel=0.1)
    assert "noise" in result.stderr
    assert {path.name for path in farstack.folder.iterdir()} - {"cache"} == {"recording-1.fstk"}


def test_a_reader_that_has_seen_enough_ends_it(farstack, program):
    command = [BIN / "farstack", "top", *QUICK, "-n", "3", "--", program]
    with subprocess.Popen(command, env=farstack.environment, stdout=subprocess.PIPE) as process:
        text = b""
        while b"churn" not in text:
            line = process.stdout.readline()
            assert line
            text += line
        process.stdout.close()
        assert process.wait(120) == 0
    assert b"\033" not in text
    assert re.match(rb"At [\d.]+ s, cpu-clock: [\d,]+ samples? in ", text)
