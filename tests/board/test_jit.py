"""Generated code: a tiny JIT through each interface, and Debian's Node.js."""

import subprocess

import pytest

from support.copied import assert_named_only_if_copied, build_copied
from support.farstack import PROGRAMS, count
from support.programs import TRIPLETS, build_program, compiler
from support.reuse import build_reuse, named_share

ADDRESS = "0x20000000"
# Code that is announced by name alone is walked by frame records; an image brings its own CFI.
CODE_FLAGS = {
    "map": "-fno-omit-frame-pointer",
    "dump": "-fno-omit-frame-pointer",
    "gdb": "-fomit-frame-pointer -fasynchronous-unwind-tables",
    "android": "-fomit-frame-pointer -g -fno-asynchronous-unwind-tables -fno-unwind-tables",
}
SCRIPT = """
function innerSum(n) {
    let sum = 0;
    for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
    return sum;
}
function replacer(key, value) { return innerSum(300000); }
function outerLoop() {
    const start = process.cpuUsage();
    while (process.cpuUsage(start).user < 1e6)
        for (let i = 0; i < 20; i++) JSON.stringify(1, replacer);
}
outerLoop();
"""


def generate(folder, target, interface, name):
    image, objcopy = folder / f"{name}.elf", f"{TRIPLETS[target]}-objcopy"
    subprocess.run(
        [
            *compiler(target), "-O1", "-static", "-nostdlib", *CODE_FLAGS[interface].split(),
            f"-Wl,-n,-Ttext={ADDRESS},-e0,--build-id=none", f"-DNAME={name}",
            "-o", image, PROGRAMS / "jit/generated.c",
        ],
        check=True,
    )
    subprocess.run([objcopy, "-Obinary", "-j.text", image, image.with_suffix(".bin")], check=True)
    if interface == "android":  # like ART's: no code, and the CFI in .debug_frame
        subprocess.run([objcopy, "--only-keep-debug", image], check=True)


@pytest.fixture
def record_tiny_jit(board, record, tmp_path):
    def build_and_record(target, interface, wrapper=()):
        flags = [f"-DADDRESS={ADDRESS}", "-rdynamic", "-fno-omit-frame-pointer"]
        build = build_program(tmp_path, target, "jit/tiny_jit.c", *flags)
        for name in ("first", "second"):
            generate(build.stripped, target, interface, name)
        folder = board.copy(build.stripped, to=f"/run/{tmp_path.name}")
        command = [*wrapper, f"{folder}/tiny_jit", interface, folder]
        return record(command, "--symbols", build.symbols).folded("--no-inline")

    return build_and_record


def assert_named_in_their_time(stacks, least_named):
    for name in ("first", "second"):
        frame, caller = f"{name}_[j]", f"run_{name}"
        named = [stack for stack in stacks if frame in stack.frames]
        called = [stack for stack in stacks if caller in stack.frames]
        generated = [stack for stack in called if "_[j]" in ";".join(stack.frames)]
        whole = [
            stack for stack in named
            if not stack.mark and stack.user_frames[stack.frames.index(frame) - 2:]
            in (("main", caller, frame), ("main", caller, frame, "called_back"))
        ]
        print(f"{name}: {count(generated)} samples, {count(named)} named, {count(whole)} exact")
        assert count(named) >= max(20, least_named * count(generated)), stacks
        assert count(whole) >= 0.99 * count(named), named
        assert any("called_back" in stack.frames for stack in whole)
        assert not [s for s in called if {"first_[j]", "second_[j]"} - {frame} & set(s.frames)]


# Only a jitdump says when code was replaced. Otherwise it has no name after the last look.
@pytest.mark.parametrize(
    "target, interface, least_named",
    [
        ("arm64", "dump", 1),
        ("arm64", "gdb", 0.5),
        ("arm64", "android", 0.5),
        ("armhf", "android", 0.5),
    ],
)
def test_two_functions_at_one_address_are_each_named_in_their_time(
    target, interface, least_named, record_tiny_jit
):
    assert_named_in_their_time(record_tiny_jit(target, interface), least_named)


def test_a_perf_map_is_found_in_a_containers_own_tmp_under_its_own_pid(record_tiny_jit):
    container = ["unshare", "-mpf", "sh", "-c", 'mount -t tmpfs none /tmp && exec "$@"', "sh"]
    assert_named_in_their_time(record_tiny_jit("arm64", "map", container), 0.5)


@pytest.mark.parametrize("mode, milliseconds", [("blocks", 5), ("gdb", 30)])
def test_code_that_is_replaced_quickly_gets_no_wrong_name(
    mode, milliseconds, board, record, tmp_path
):
    program = board.copy(build_reuse(tmp_path, "arm64"))
    recording = record([program, mode, str(milliseconds), str(1500 // milliseconds)])
    assert named_share(recording) < 1


@pytest.mark.parametrize("target, how", [("arm64", "moved"), ("armhf", "writable")])
def test_a_programs_copy_of_its_code_is_named_from_its_file(target, how, board, record, tmp_path):
    build = build_copied(tmp_path, target, "-funwind-tables")
    program = board.copy(build, to=f"/run/{tmp_path.name}")
    assert_named_only_if_copied(record([program, how, "1"]), how)


def position(stack, part, start=0):
    return next((i for i, frame in enumerate(stack.frames) if part in frame and i >= start), None)


@pytest.mark.parametrize("option", ["--perf-basic-prof", "--perf-prof"])
def test_javascript_frames_appear_between_the_native_ones(option, board, record, tmp_path):
    (tmp_path / "work.js").write_text(SCRIPT)
    script = board.copy(tmp_path / "work.js")
    flags = [option, "--interpreted-frames-native-stack", "--no-turbo-inlining"]
    stacks = record(["/usr/bin/node", *flags, script], "-F", "199").stacks
    inner = [stack for stack in stacks if position(stack, "innerSum") is not None]

    def passes_through(stack, parts):
        at = 0
        for part in parts:
            at = position(stack, part, at)
            if at is None or stack.frames[at].endswith("_[j]") != (part in SCRIPT):
                return False
        return stack.mark == ""

    callers = ("node::Start", "outerLoop", "JsonStringif", "JSEntry")
    whole = [stack for stack in inner if passes_through(stack, (*callers, "replacer", "innerSum"))]
    # A sample in a prologue, ahead of the frame record, misses the direct caller.
    rooted = [stack for stack in inner if passes_through(stack, (*callers, "innerSum"))]
    print(f"{count(stacks)} samples, {count(inner)} in innerSum, {count(whole)} whole")
    assert count(inner) >= 20
    assert count(rooted) >= 0.99 * count(inner), [stack for stack in inner if stack not in rooted]
    assert count(whole) >= 0.9 * count(inner)
