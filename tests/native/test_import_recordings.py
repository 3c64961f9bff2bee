"""The test data of simpleperf and hiperf, which comes from real devices."""

import lzma
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.farstack import ROOT
from support.importing import dumped, info_of, parse_script, stacks_of

FOLDER = Path(os.environ.get("FARSTACK_RECORDINGS") or ROOT.parent / "shared/recordings")
pytestmark = pytest.mark.skipif(
    not FOLDER.is_dir(), reason="FARSTACK_RECORDINGS names no folder of devices' recordings"
)


@pytest.mark.parametrize("name, samples", [
    ("perf_display_bitmaps", 525), ("perf_sched_stat_runtime", 2430),
    ("perf_with_trace_offcpu_v2", 304), ("perf_with_callchain_record", 21),
    ("perf_with_arm_regs", 1), ("hiperf_report_test", 20), ("hiperf_dwarf", 569),
])
def test_every_sample_is_read_and_no_record_is_skipped(name, samples, farstack):
    info = info_of(farstack, FOLDER / f"{name}.data")
    assert (info["samples"], info["lost"]) == (samples, 0)
    assert not [notice for notice in info["notices"] if "skipped" in notice]


def spelling(function):
    """Demanglers differ in their punctuation, and we drop the suffix of a compiler's clone."""
    if function.startswith("_Z"):  # simpleperf gives up on a name that ends in a hash
        function = subprocess.check_output(["c++filt", function.rpartition("$")[0]], text=True)
    return re.findall(r"\w+", re.sub(r" \(\.llvm\..*|(\.\d+)?\.cfi$", "", function))


def test_threads_times_and_frames_are_those_that_simpleperf_prints(farstack):
    theirs = parse_script(
        lzma.decompress((FOLDER / "perf_display_bitmaps.perf-script.xz").read_bytes()).decode()
    )
    ours = parse_script(farstack.run(
        "export", FOLDER / "perf_display_bitmaps.data", "--format", "perf-script").stdout)
    assert [sample.heading for sample in ours] == [sample.heading for sample in theirs]
    for our, their in zip(ours, theirs):
        # simpleperf hides the frames of ART's interpreter, so its frames are some of ours.
        remaining = (spelling(function) for _, function, _ in our.frames)
        for _, function, _ in their.frames:
            expected = "[unknown]" if "[+" in function else function.removeprefix("[linker]")
            assert spelling(expected) in remaining, their.heading


def test_a_method_takes_the_place_of_its_interpreters_frame(farstack):
    text = farstack.run("export", FOLDER / "perf_display_bitmaps.data", "--format", "folded").stdout
    assert ";java.lang.Thread.run_[j];MterpInvokeInterface;" in text
    assert "mterp_op_" not in text


def test_a_tracepoints_format_explains_its_raw_data(farstack):
    path = FOLDER / "perf_sched_stat_runtime.data"
    [tracepoint] = dumped(farstack, path, "tracepoint")
    places = {field["name"]: slice(field["offset"], field["offset"] + field["size"])
              for field in tracepoint["fields"]}
    raws = [bytes.fromhex(sample["raw"]) for sample in dumped(farstack, path, "sample")]
    ran = sum(int.from_bytes(raw[places["runtime"]], "little") for raw in raws
              if int.from_bytes(raw[places["pid"]], "little") == 8615)
    assert tracepoint["name"] == "sched:sched_stat_runtime"
    assert round(ran / 1e6, 3) == 3846.048


def test_an_off_cpu_recording_has_its_switches_and_its_java_names(farstack):
    path = FOLDER / "perf_with_trace_offcpu_v2.data"
    switches = dumped(farstack, path, "switch")
    assert len(switches) == 192
    assert {switch["out"] for switch in switches} == {True, False}
    assert [event["name"] for event in info_of(farstack, path)["events"]] == [
        "cpu-clock", "sched:sched_switch"]
    frames = ";".join(stacks_of(farstack, path))
    assert "android.view.ViewGroup.dispatchGetDisplayList_[j]" in frames


def test_32_bit_registers_are_read_as_arms(farstack):
    [sample] = dumped(farstack, FOLDER / "perf_with_arm_regs.data", "sample")
    assert sample["arch"] == "arm"


def test_hiperfs_symbols_give_the_shares_that_hiperf_reports(farstack):
    weights = stacks_of(farstack, FOLDER / "hiperf_report_test.data", "--weight", "period")
    assert sum(weights.values()) == 271445
    shares = {name: round(100 * weight / 271445, 2) for name, weight in weights.items()}
    assert [share for name, share in shares.items() if "unknown" in name or "musl" in name] == [61]
    assert shares["arm_copy_from_user_[k]"] == shares["__clock_gettime64"] == 9.63
    assert shares["ktime_get_ts64_[k]"] == 8.02
