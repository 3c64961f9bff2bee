"""Arm SPE, on generated packets: from a perf.data, and through the agent's rings and packer."""

import collections
import json
import random
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from support import spe
from support.farstack import BIN, PROGRAMS
from support.spe import Recorder, Task, operation, packet

# Above the largest pid, so that /proc knows neither.
APP, OTHER = Task(5_000_000, 5_000_000), Task(5_000_001, 5_000_001)
BASE, KERNEL = 0xAAAA_0000_0000, 0xFFFF_8000_0801_0000
SECOND = 10**9 // spe.NS_PER_TICK


class Program(NamedTuple):
    path: Path
    build_id: bytes
    functions: dict[str, int]

    def start(self, recorder, task, tick, name="app"):
        recorder.execute(task, tick, name)
        recorder.map(task, tick, BASE, Path("/device/spe"), self.build_id)

    def pc(self, function, offset=0):
        return BASE + self.functions[function] + offset


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("spe") / "spe"
    build_id = bytes(range(20))
    subprocess.run(["aarch64-linux-gnu-gcc", "-O2", "-g", "-shared", "-nostdlib", "-o", path,
                    f"-Wl,--build-id=0x{build_id.hex()}", PROGRAMS / "spe.c"], check=True)
    symbols = subprocess.check_output(["aarch64-linux-gnu-nm", path], text=True)
    found = re.findall(r"^(\w+) T (\w+)", symbols, re.M)
    return Program(path, build_id, {name: int(address, 16) for address, name in found})


def through_agent(recorder, folder, replay_size=1 << 24):
    (folder / "records").write_bytes(recorder.data)
    subprocess.run([BIN / "fake-spe", "records", "spe.fstk", str(replay_size)], cwd=folder,
                   check=True)
    return folder / "spe.fstk"


@pytest.fixture(params=["perf.data", "capture"])
def save(request, tmp_path):
    if request.param == "capture":
        return lambda recorder: through_agent(recorder, tmp_path)
    return lambda recorder: recorder.write(tmp_path / "perf.data")


@pytest.fixture
def rank(farstack, program, tmp_path):
    """rank(file, key) gives each event's rows, in order, as pairs of that key and the weight."""
    kallsyms = tmp_path / "kallsyms"
    names = ["_stext", "clear_page", "_etext"]
    kallsyms.write_text("".join(f"{KERNEL + 256 * i:x} T {name}\n" for i, name in enumerate(names)))

    def run(path, key):
        report = farstack.run("report", path, "--json", "--sort", key, "--symbols", program.path,
                              "--kallsyms", kallsyms)
        return {re.sub("^arm_spe.*", "all", event["name"]):
                [(row[key], row["self"]) for row in event["rows"]]
                for event in json.loads(report.stdout)["events"]}

    return run


def dump(farstack, path, kind="spe"):
    lines = map(json.loads, farstack.run("dump", path).stdout.splitlines())
    return [line for line in lines if line["type"] == kind]


def info(farstack, path):
    return json.loads(farstack.run("info", path, "--json").stdout)


def random_operation(rng, tick):
    index = rng.choice([b"", b"\x20"])  # the extended form of a header
    optional = [
        packet(0xB1, rng.getrandbits(48) | 1 << 63), index + packet(0xB2, rng.getrandbits(48)),
        packet(0xB3, rng.getrandbits(40) | 1 << 63), index + packet(0x99, rng.getrandbits(12)),
        packet(0x9A, rng.getrandbits(12)), packet(rng.choice([0x43, 0x53]), rng.getrandbits(8)),
        b"\x21" + packet(0x98, 7), packet(0xB6, rng.getrandbits(64)), bytes(rng.randrange(5)),
    ]
    return operation(
        rng.choice([0, KERNEL]) + 4 * rng.getrandbits(24), tick,
        " ".join(rng.sample(spe.EVENTS, rng.randrange(6))), rng.getrandbits(12),
        rng.choice([None, APP.tid]), rng.choice(list(spe.OPERATIONS)),
        b"".join(rng.sample(optional, rng.randrange(len(optional)))),
    ) + bytes(rng.choice([0, 0, 3, 40]))


def records_by_perf(path):
    """What `perf report -D` makes of the packets, in the words of `farstack dump`."""
    words = {"EXCEPTION-GEN": "exception", "MISPRED": "branch-miss", "ALIGNMENT": "misaligned"}
    numbers = {r"LAT (\d+) TOT": "latency", r"LAT (\d+) ISSUE": "issue_latency",
               r"LAT (\d+) XLAT": "translation_latency", r"DATA-SOURCE (\d+)": "data_source",
               r"CONTEXT (\w+) .*": "context", r"TS (\d+)": "timestamp"}
    addresses = {"TGT": "target", "VA": "data_address", "PA": "physical_address"}
    operations = {"LD": "load", "ST": "store", "B": "branch", "OTHER": "other"}
    output = subprocess.run(["perf", "report", "-D", "-i", path], capture_output=True, text=True,
                            stdin=subprocess.DEVNULL).stdout
    records = []
    for line in re.findall(r"^\.  [0-9a-f]{8}: (?: [0-9a-f]{2})+ +([A-Z].*?) *$", output, re.M):
        name, *rest = line.split()
        if name == "PC":
            level = int(rest[1][2:])
            records.append({"pc": hex(int(rest[0], 16) | (0xFF << 56 if level else 0)),
                            "level": level})
        elif name == "EV":
            records[-1]["events"] = [words.get(word, word.lower().replace("refill", "miss"))
                                     for word in rest]
        elif name in addresses:
            records[-1][addresses[name]] = rest[0]
        elif name in operations:
            records[-1]["operation"] = operations[name]
        for pattern, key in numbers.items():
            if match := re.fullmatch(pattern, line):
                records[-1][key] = int(match[1], 0)
    return records


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is the judge")
def test_every_field_is_decoded_as_perf_decodes_it(farstack, save, tmp_path):
    rng, recorder = random.Random(1), Recorder()
    for first in range(1, 3000, 500):
        packets = b"".join(random_operation(rng, first + i) for i in range(500))
        recorder.trace(APP, first + 500, packets)
    expected = records_by_perf(recorder.write(tmp_path / "judged.data"))
    assert len(expected) == 3000
    records = dump(farstack, save(recorder))
    assert [record["time"] for record in records] == [
        spe.TIME_ZERO + spe.NS_PER_TICK * record["timestamp"] for record in expected]
    ours = {"type", "time", "pid", "tid", "cpu"}
    assert [{key: record[key] for key in record.keys() - ours} for record in records] == expected


def workload(program, rounds):
    """Each round is 11 s long, so that it has a segment of its own, and wraps the AUX area."""
    mix = [
        (program.pc("chase"), 50, "l1d-miss llc-miss", 300),
        (program.pc("chase", 8), 10, "l1d-miss llc-miss tlb-miss remote-access", 900),
        (program.pc("scan", 4), 200, "l1d-miss", 20),
        (program.pc("scan", 12), 3000, "l1d-access", 1),
        (program.pc("decide", 4), 70, "branch-miss", 15),
        (KERNEL + 260, 30, "tlb-miss", 100),
    ]
    rng, recorder = random.Random(2), Recorder()
    program.start(recorder, APP, 1)
    for number in range(rounds):
        start, task = 10 + number * 11 * SECOND, Task(APP.pid, APP.tid, number % 2)
        chosen = [line for line in mix for _ in range(line[1])]
        rng.shuffle(chosen)
        recorder.trace(task, start + len(chosen), b"".join(
            operation(pc, start + i, events, latency, task.tid)
            for i, (pc, _, events, latency) in enumerate(chosen)))
    return recorder


def test_report_ranks_functions_and_instructions_by_each_event(farstack, program, save, rank):
    rounds = 6
    path, each = save(workload(program, rounds)), rounds * spe.PERIOD
    assert rank(path, "function") == {
        "all": [("scan", 3200 * each), ("decide", 70 * each), ("chase", 60 * each),
                ("clear_page", 30 * each)],
        "spe:l1d-miss": [("scan", 200 * each), ("chase", 60 * each)],
        "spe:llc-miss": [("chase", 60 * each)],
        "spe:tlb-miss": [("clear_page", 30 * each), ("chase", 10 * each)],
        "spe:branch-miss": [("decide", 70 * each)],
        "spe:remote-access": [("chase", 10 * each)],
        "spe:latency": [("chase", 24000 * rounds), ("scan", 7000 * rounds),
                        ("clear_page", 3000 * rounds), ("decide", 1050 * rounds)],
    }
    chase, scan = program.functions["chase"], program.functions["scan"]
    instructions = rank(path, "address")
    assert instructions["spe:l1d-miss"] == [
        (hex(scan + 4), 200 * each), (hex(chase), 50 * each), (hex(chase + 8), 10 * each)]
    assert instructions["spe:latency"][:3] == [
        (hex(chase), 15000 * rounds), (hex(chase + 8), 9000 * rounds),
        (hex(scan + 4), 4000 * rounds)]
    assert path.suffix != ".fstk" or len(dump(farstack, path, "segment")) >= rounds


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is the judge")
def test_misses_have_the_time_thread_and_pc_that_perf_gives_them(farstack, program, tmp_path):
    path = workload(program, 2).write(tmp_path / "perf.data")
    output = subprocess.check_output(
        ["perf", "script", "-i", path, "--ns", "-F", "tid,time,event,ip"], text=True,
        stdin=subprocess.DEVNULL)
    lines = [line.split() for line in output.splitlines()]
    records = dump(farstack, path)
    for event in ["l1d-miss", "llc-miss", "tlb-miss", "branch-miss", "remote-access"]:
        expected = [(int(tid), int(re.sub(r"\D", "", time)), f"0x{pc}")
                    for tid, time, name, pc in lines if name == f"{event}:"]
        assert expected and expected == [
            (each["tid"], each["time"], each["pc"]) for each in records if event in each["events"]]


def test_a_sample_without_a_stack_is_not_a_cut_one(farstack, program, save):
    path = save(workload(program, 1))
    summary = info(farstack, path)
    assert summary["without_stack"] == summary["samples"] > 0
    assert not any(summary["cut"].values())
    assert "cut" not in farstack.run("info", path).stdout.replace(str(path), "")
    assert "[truncated]" not in farstack.run("export", path, "--format", "folded").stdout


def test_switches_tell_the_thread_when_there_are_no_context_packets(program, save, rank):
    recorder = Recorder()
    program.start(recorder, APP, 1)
    program.start(recorder, OTHER, 2, "other")
    recorder.start(APP, 3)
    recorder.switch(APP, OTHER, 100)
    recorder.switch(OTHER, APP, 200)
    for _ in range(3):
        recorder.add(68, b"")
    ticks = [50, 99, 101, 150, 199, 201, 250]
    recorder.trace(APP, 300, b"".join(operation(program.pc("scan"), tick) for tick in ticks))
    assert rank(save(recorder), "process")["spe:latency"] == [("app", 4), ("other", 3)]


def test_code_that_was_replaced_does_not_lend_its_names(program, save, rank):
    recorder = Recorder()
    recorder.execute(APP, 1, "shell")
    recorder.map(APP, 1, BASE, Path("/device/shell"), bytes(range(1, 21)))
    program.start(recorder, APP, 100)
    recorder.trace(APP, 300, b"".join(
        operation(program.pc("scan"), tick, context=APP.tid) for tick in [50, 150, 160]))
    assert rank(save(recorder), "function")["spe:latency"] == [("scan", 2), ("[unknown]", 1)]


def test_troubles_are_counted_and_the_records_around_them_kept(farstack, save):
    recorder = Recorder()
    good = [operation(BASE + 4 * i, 10 + i, context=APP.tid) for i in range(4)]
    recorder.trace(APP, 100, good[0] + good[0][:14] + good[1], spe.COLLISION)
    recorder.trace(APP, 200, b"\xff\xfe" + good[2], spe.TRUNCATED | spe.COLLISION)
    recorder.trace(APP, 300, good[3] + good[3][:5], spe.TRUNCATED | spe.PARTIAL)
    path = save(recorder)
    assert [record["pc"] for record in dump(farstack, path)] == [
        hex(BASE + 4 * i) for i in range(4)]
    assert info(farstack, path)["losses"] == {
        "spe_truncated": 2, "spe_partial": 1, "spe_collision": 2, "spe_bad_record": 3}


def test_a_record_in_two_snapshots_counts_once(farstack, tmp_path):
    recorder = Recorder()
    ticks = [*range(100, 130), 129, 130]  # two can share a tick
    records = [operation(BASE + 4 * i, tick) for i, tick in enumerate(ticks)]
    for first, end in [(0, 20), (5, 30), (5, 30), (30, 32)]:
        recorder.trace(APP, 200 + end, b"".join(records[first:end]))
    found = dump(farstack, recorder.write(tmp_path / "perf.data"))
    assert sorted(int(record["pc"], 16) for record in found) == [BASE + 4 * i for i in range(32)]


def test_under_backlog_each_record_is_kept_or_counted(farstack, program, tmp_path):
    path = through_agent(workload(program, 6), tmp_path, replay_size=20_000)
    kept, lost = len(dump(farstack, path)), info(farstack, path)["losses"]["agent_backlog"]
    assert kept and lost and kept + lost == 6 * 3360


def test_hiperf_gives_the_pid_in_the_reserved_field(farstack, program, rank, tmp_path):
    recorder = Recorder(hiperf=True)
    program.start(recorder, APP, 1)
    worker = Task(APP.pid, APP.pid + 7)
    recorder.trace(worker, 9, operation(program.pc("chase"), 5, "llc-miss"))
    path = recorder.write(tmp_path / "perf.data")
    assert [(each["pid"], each["tid"]) for each in dump(farstack, path)] == [(APP.pid, worker.tid)]
    assert rank(path, "function")["spe:llc-miss"] == [("chase", spe.PERIOD)]


def test_a_long_trace_cut_short_yields_its_whole_records(farstack, tmp_path):
    recorder = Recorder()
    records = [operation(BASE + 4 * (i % 7), 1 + i, context=APP.tid) for i in range(20_000)]
    recorder.trace(APP, 30_000, b"".join(records))
    path = recorder.write(tmp_path / "perf.data")
    whole = path.read_bytes()
    path.write_bytes(whole[:whole.index(records[19_000]) + 5])
    assert collections.Counter(record["pc"] for record in dump(farstack, path)) == (
        collections.Counter(hex(BASE + 4 * (i % 7)) for i in range(19_000)))


@pytest.mark.skipif(any(Path("/sys/bus/event_source/devices").glob("arm_spe*")), reason="has SPE")
def test_a_device_without_spe_says_what_it_takes(record):
    recording = record("true", "-e", "arm_spe/load_filter=1,min_latency=50/", check=False)
    assert recording.status == 125
    assert "offers no Arm SPE" in recording.stderr and "modprobe arm_spe_pmu" in recording.stderr
