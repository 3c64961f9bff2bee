"""A real file system that fills up, and a cache that two hosts share."""

import json
import os
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import pins
from support.captures import blocks
from support.farstack import BIN, Farstack
from support.faults import pinned_capture, record_script, run_under, small_disk
from support.lab import Bench, Process, Server
from support.scripted_agent import pinned_script, samples_in
from support.waiting import wait_until

PAGE = resource.getpagesize()
FULL = "No space left on device"


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk") as mounted:
        yield mounted


def test_a_disk_that_is_full_at_the_start_keeps_the_earlier_capture(disk, farstack):
    (disk.view / "x.fstk").write_text("earlier")
    disk.leave_free(0)
    result = run_under(farstack, disk.wrapper, "record", "-o", "disk/x.fstk", "--", "touch", "ran")
    assert result.returncode == 125 and f"{FULL}; make room" in result.stderr
    assert not (farstack.folder / "ran").exists()
    assert disk.names() == {"x.fstk"} and (disk.view / "x.fstk").read_text() == "earlier"


def test_a_disk_that_fills_up_ends_the_recording_on_both_sides(disk, bench):
    disk.leave_free(16 * PAGE)
    agent = bench.agent()
    result = run_under(bench.farstack, disk.wrapper, "record", "--device", agent.url, "--key-file",
                       bench.key, "--raw-stacks", "-F", "10000", "-o", "disk/x.fstk", "--",
                       bench.program)
    assert result.returncode == 125
    assert FULL in result.stderr and "what had arrived is in disk/x.fstk" in result.stderr
    assert "damaged" not in result.stderr and "cut short" not in result.stderr
    wait_until(lambda: len(os.listdir(f"/proc/{agent.pid}/task")) == 1)
    assert bench.capture(disk.view / "x.fstk").info["notices"]


def test_wherever_the_room_ends_all_that_was_acknowledged_is_there(bench):
    """A limit on the size of files fails a write at any byte, and a disk only at a page's end."""
    _, everything = record_script(bench, [], pinned_script())
    *_, profile = blocks(bench.capture().path.read_bytes())
    script = pinned_script()
    totals = sorted({samples_in(script[:end]) for end in range(len(script) + 1)})
    counts, in_profile = set(), (profile.start + profile.end) // 2
    for limit in [*range(3000, profile.start, profile.start // 8), in_profile]:
        bench.capture().path.unlink(missing_ok=True)
        host, acknowledged = record_script(bench, ["prlimit", f"--fsize={limit}"], pinned_script())
        assert host.wait() == 2 and "File too large; make room" in host.stderr
        if not acknowledged and not bench.capture().path.exists():
            continue  # the cached kallsyms did not fit, so it never took the name
        result = bench.farstack.run("info", "--json")
        assert "damaged" not in result.stderr and "cut short" not in result.stderr
        # The next chunk may be there too: a write can fail while that one is being synced.
        assert json.loads(result.stdout)["samples"] in totals[totals.index(acknowledged):][:2]
        counts.add(acknowledged)
    assert len(counts) > 2 and everything in counts


@pytest.mark.parametrize("free", [0, PAGE])
@pytest.mark.parametrize("words", [
    "resolve disk/x.fstk --bundle", "resolve disk/x.fstk -o disk/out",
    "export disk/x.fstk --format perf-script -o disk/out",
])
def test_a_result_that_does_not_fit_replaces_nothing(words, free, disk, farstack):
    shutil.copy(pinned_capture(), disk.view / "x.fstk")
    (disk.view / "out").write_text("earlier")
    disk.leave_free(free)
    result = run_under(farstack, disk.wrapper, *words.split())
    assert result.returncode == 2 and FULL in result.stderr
    assert disk.names() == {"x.fstk", "out"}
    assert (disk.view / "x.fstk").read_bytes() == pinned_capture().read_bytes()
    assert (disk.view / "out").read_text() == "earlier"


@pytest.mark.parametrize("words", ["report", "info --json", "dump", "export --format folded"])
def test_a_full_standard_output_is_an_error(words, farstack):
    result = run_under(farstack, ["sh", "-c", 'exec "$@" >/dev/full', "sh"], *words.split(),
                       pinned_capture())
    assert result.returncode == 2 and "cannot write" in result.stderr


@pytest.mark.parametrize("words", ["resolve -o out", "export --format perf-script -o out"])
def test_a_limit_on_the_size_of_files_is_an_error_and_no_signal(words, farstack):
    result = run_under(farstack, ["prlimit", "--fsize=1000"], *words.split(), pinned_capture())
    assert result.returncode == 2 and "File too large" in result.stderr
    assert not list(farstack.folder.iterdir())


def test_a_full_cache_costs_one_warning_and_no_name(disk, bench):
    disk.leave_free(0)
    bench.farstack.environment["XDG_CACHE_HOME"] = str(disk.path)
    host, _ = record_script(bench, disk.wrapper, pinned_script())
    assert host.wait() == 0
    assert host.stderr.count(f"{FULL}; make room with `farstack symbols prune`") == 1
    folded = bench.farstack.run("export", "--format", "folded").stdout
    assert folded == pins.resolved(pinned_capture().stem)
    assert not list(disk.view.glob("farstack/*/*"))

    adding = run_under(bench.farstack, disk.wrapper, "symbols", "add", bench.program)
    assert adding.returncode == 2 and FULL in adding.stderr


def test_a_server_outlives_a_full_disk_and_records_once_there_is_room(disk, bench):
    target, keys = bench.phases(), [bench.keygen(name) for name in ("early", "late")]
    disk.leave_free(16 * PAGE)
    server = bench.start(Server, *disk.wrapper, BIN / "farstack", "serve", "--out", "disk",
                         "--listen", "127.0.0.1:0", "--key-file", "keys", "--raw-stacks",
                         "-F", "10000", "-p", str(target.pid))
    early = bench.dial(server.port, keys[0])
    assert FULL in server.wait_for("failed", "early")[0]["message"]
    [partial, *_] = server.wait_for("capture", "early")
    early.kill()
    path = disk.view.parent / partial["path"]
    assert bench.capture(path).info["samples"] == partial["samples"]

    (disk.view / ".filler").unlink()
    bench.dial(server.port, keys[1])
    server.wait_for("started", "late")
    assert server.stop() == 0
    assert "message" not in server.events("capture", "late")[0]


def test_two_hosts_share_a_cache_while_a_third_prunes_it(bench, tmp_path):
    expected = pins.resolved(pinned_capture().stem)
    pruner = bench.start(Process, "sh", "-c", 'while "$0" symbols prune --max-size 1; do :; done',
                         BIN / "farstack")

    def record_again_and_again(name):
        with Bench(Farstack(tmp_path / name), bench.key, bench.program) as own:
            own.farstack.folder.mkdir()
            own.farstack.environment = bench.farstack.environment
            for _ in range(5):
                host, _ = record_script(own, [], pinned_script())
                assert host.wait() == 0 and "warning" not in host.stderr
                assert own.farstack.run("export", "--format", "folded").stdout == expected

    with ThreadPoolExecutor() as pool:
        list(pool.map(record_again_and_again, ["left", "right"]))
    assert pruner.popen.poll() is None
