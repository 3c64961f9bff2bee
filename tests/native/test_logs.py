"""`farstack symbolize` on programs' logs. Tombstones, fault logs and markup are synthetic."""

import json
import os
import random
import re
import select
import subprocess
import zipfile

import pytest

from support import names
from support.farstack import BIN
from support.logs import HANDLER, LINES, STACK, assert_agrees_with_llvm, places, symbolize
from support.programs import PROGRAMS, Build, build_program

ADDED = re.compile(rb"^    -> .*\n", re.MULTILINE)


def crash(program, way, **environment):
    return subprocess.run(["setarch", "-R", program, way], env=os.environ | environment,
                          stderr=subprocess.PIPE, text=True).stderr


def build_id(file):
    return re.findall(r"Build ID: (\w+)", "\n".join(names.output_lines(["readelf", "-n", file])))[0]


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("native"), "native", "crashes.c", "-rdynamic")


@pytest.fixture(scope="module")
def backtrace(native):
    return crash(native.stripped / "crashes", "backtrace")


class Arm64:
    """A build, and the addresses of the crash's frames as its disassembly has them."""

    def __init__(self, folder, *flags):
        self.build = build_program(folder, "arm64", "crashes.c", *flags)
        self.file = self.build.symbols / "crashes"
        self.id = build_id(self.file)
        self.starts = {symbol.name: symbol.start for symbol in names.code_symbols(self.file)}
        code = "\n".join(names.output_lines(["llvm-objdump", "-d", self.file]))
        self.frames = [
            (name, int(re.search(rf"<{name}>:\n(?:.+\n)*? *(\w+):.*\t{pattern}", code)[1], 16))
            for name, pattern in [("fault", r"str\tw"), ("work", "bl\t.*<fault>"),
                                  ("main", "bl\t.*<work>")]]

    def log(self, line):
        return "".join(line.format(n=n, pc=pc, name=name, offset=pc - self.starts[name], id=self.id,
                                   signed=pc | 0x4b00_29 << 40) + "\n"
                       for n, (name, pc) in enumerate(self.frames))


@pytest.fixture(scope="module")
def arm64(tmp_path_factory):
    return Arm64(tmp_path_factory.mktemp("arm64"))


@pytest.mark.parametrize("compiler, sanitizer, way, more", [
    ("clang", "address", "freed", []), ("gcc", "address", "null", []),
    ("clang", "thread", "race", []), ("clang", "undefined", "null", ["-no-pie"]),
    ("clang", "hwaddress", "freed", ["-fsanitize-hwaddress-experimental-aliasing"]),
    ("gcc", "leak", "leak", []),
])
def test_a_sanitizers_report_is_named(farstack, tmp_path, compiler, sanitizer, way, more):
    if sanitizer == "hwaddress" and os.uname().machine != "x86_64":
        more = []
    build = Build.create(tmp_path)
    subprocess.run([compiler, "-O1", "-g", "-fno-omit-frame-pointer", f"-fsanitize={sanitizer}",
                    *more, "-o", build.symbols / "crashes", "crashes.c"], cwd=PROGRAMS, check=True)
    build.strip("native")
    options = {f"{kind}SAN_OPTIONS": "symbolize=0:print_stacktrace=1:halt_on_error=1"
               for kind in ("A", "HWA", "L", "T", "UB")}
    log = crash(build.stripped / "crashes", way, **options)
    frames, _ = symbolize(farstack, log, "--symbols", build.symbols)
    found = places(frames)
    if way == "leak":
        assert found == [[("main", LINES["leak"])]], log
    else:
        # The race is on the first variable that both threads touch, in a callee of `fault`.
        wanted = STACK[1:] if way == "race" else STACK
        assert any(found[i:i + len(wanted)] == wanted for i in range(len(found))), log
    assert_agrees_with_llvm(frames, build.symbols / "crashes")
    assert all(frame["unverified"] == ("BuildId" not in frame["text"]) for frame in frames)


@pytest.mark.parametrize("flags", [[], ["-rdynamic"], ["-no-pie"]], ids=str)
def test_glibcs_backtrace_is_named_through_the_signal(farstack, tmp_path, flags):
    build = build_program(tmp_path, "native", "crashes.c", *flags)
    for form in ({}, {"AS_STRINGS": "1"}):
        log = crash(build.stripped / "crashes", "backtrace", **form)
        frames, _ = symbolize(farstack, log, "--symbols", build.symbols, "--sysroot", "/")
        assert places(frames) == [HANDLER, *STACK], log
        assert all(frame["unverified"] for frame in frames)


def test_the_lines_are_gdbs(farstack, native, backtrace):
    text = subprocess.check_output(
        ["gdb", "-nx", "-batch", "-ex", "handle SIGSEGV nostop", "-ex", "break print_backtrace",
         "-ex", "run backtrace", "-ex", "bt", native.symbols / "crashes"],
        env=os.environ | {"DEBUGINFOD_URLS": ""}, text=True, stderr=subprocess.DEVNULL)
    theirs = re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+) .*crashes.c:(\d+)$", text, re.MULTILINE)
    frames, _ = symbolize(farstack, backtrace, "--symbols", native.symbols, "--sysroot", "/")
    assert sum(places(frames)[1:], []) == [(name, int(line)) for name, line in theirs[1:]]


def test_a_frame_that_may_follow_a_signal_gets_no_doubtful_line(farstack, native):
    """Only libc could show whether the frame before is its trampoline."""
    text = "\n".join(names.output_lines(["llvm-objdump", "-d", native.symbols / "crashes"]))
    after_call = int(re.search(r"\t(?:call|bl).*<fault>\n *(\w+):", text)[1], 16)
    log = f"/lib/libc.so.6(+0x3c050)[0x7f03c050]\n./crashes(+{after_call:#x})[{after_call:#x}]\n"
    frames, missing = symbolize(farstack, log, "--symbols", native.symbols)
    assert [(item["function"], item["line"]) for item in frames[1]["functions"]] == [("work", None)]
    assert missing == {"libc.so.6": "not-found"}


@pytest.mark.parametrize("flags", [[], ["-rdynamic"]], ids=str)
def test_another_build_of_the_same_name_names_nothing(farstack, tmp_path, flags):
    ran = build_program(tmp_path / "ran", "native", "crashes.c", *flags)
    other = build_program(tmp_path / "other", "native", "crashes.c", "-DREBUILT", *flags)
    log = crash(ran.stripped / "crashes", "backtrace")
    frames, missing = symbolize(farstack, log, "--symbols", other.symbols)
    assert not [frame for frame in frames if frame["functions"]]
    assert missing["crashes"] == "other-build"


def test_a_path_alone_does_not_lead_to_this_machines_file(farstack, native):
    (farstack.folder / "log").write_text(log := crash(native.symbols / "crashes", "backtrace"))
    result = farstack.run("symbolize", farstack.folder / "log")
    assert result.stdout == log
    assert re.search(r"symbols/crashes, \d frames: not found", result.stderr)
    assert "--symbols" in result.stderr and "--sysroot" in result.stderr


ANDROID = "      #{n:02} pc {pc:016x}  /data/app/~~a==/lib/crashes ({name}+{offset})"


@pytest.mark.parametrize("line, is_verified", [
    (ANDROID + " (BuildId: {id})", True),
    (ANDROID, False),
    ("10-02 11:12:13.456  4321  4321 F DEBUG   :" + ANDROID + " (BuildId: {id})", True),
    ("F/DEBUG   ( 4321): #{n:02} pc {signed:016x}  /bin/x (deleted) (BuildId: {id})", True),
    ("  #{n:02}  pc 0x{pc:016x}  /data/my app/base.apk!libx.so (offset 0x4000) "
     "(ns::f(int, void (*)())+8) (BuildId: {id})", True),
    ("#{n:02} pc {pc:016x} /system/bin/crashes({name}+{offset})({id})", True),
    ("10-02 11:12:13.456 77 77 I C02d11/DfxFaultLogger: #{n:02} pc {pc:08x} /bin/x({id})", True),
    ("#{n:02} pc {pc:016x}(0000005500001000) /system/bin/crashes({name}+{offset})", False),
])
def test_tombstones_and_fault_logs_are_named(farstack, arm64, line, is_verified):
    frames, missing = symbolize(farstack, arm64.log(line), "--symbols", arm64.build.symbols)
    assert places(frames, "") == STACK and not missing
    assert {frame["unverified"] for frame in frames} == {not is_verified}


def test_a_library_in_an_apk_is_found_by_its_offset(farstack, arm64, tmp_path):
    with zipfile.ZipFile(tmp_path / "base.apk", "w") as apk:
        apk.write(arm64.build.stripped / "crashes", "lib/arm64-v8a/libother.so")
        apk.write(arm64.file, "lib/arm64-v8a/libapp.so")
    offset = (tmp_path / "base.apk").read_bytes().rindex(arm64.file.read_bytes())
    log = arm64.log(f"#{{n:02}} pc {{pc:016x}}  /data/app/base.apk (offset {offset:#x})")
    log += "#03 pc 0000000000001234  /data/app/base.apk (offset 0x1000) (com.a.B.run+8)\n"
    frames, missing = symbolize(farstack, log, "--symbols", tmp_path / "base.apk")
    assert places(frames, "") == STACK and not missing


@pytest.mark.parametrize("line, cause", [(ANDROID, "other-build"),
                                         (ANDROID + " (BuildId: {id})", "not-found")])
def test_a_tombstone_of_another_build_is_left_alone(farstack, arm64, tmp_path, line, cause):
    log = Arm64(tmp_path, "-DREBUILT").log(line)
    frames, missing = symbolize(farstack, log, "--symbols", arm64.build.symbols)
    assert not places(frames) and missing == {"crashes": cause}


def test_the_markup_of_two_processes_is_kept_apart(farstack, arm64):
    def lines(pid, base, tag):
        fault, *calls = (pc + base | tag << 56 for _, pc in arm64.frames)
        elements = ["reset", f"module:{pid}:crashes:elf:{arm64.id}",
                    f"mmap:{base:#x}:0x10000:load:{pid}:rx:0", f"bt:0:{fault:#x}:pc",
                    f"bt:1:{calls[0] + 4:#x}:ra", f"bt:2:{calls[1] + 4:#x}"]
        return [f"10-02 11:12:13.456 {pid} {pid} E app: {{{{{{{text}}}}}}}\n" for text in elements]
    log = "".join(sum(zip(lines(7, 0x5500_0000, 0), lines(8, 0x5500_0400, 0xb4)), ()))
    frames, _ = symbolize(farstack, log, "--symbols", arm64.build.symbols)
    assert places(frames[0::2]) == places(frames[1::2]) == STACK


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the line is x86's")
@pytest.mark.parametrize("form", ["{start:x}+1000", "{pc:x},{start:x}+1000"])
def test_x86s_line_about_a_segfault_is_named(farstack, native, backtrace, form):
    frames, _ = symbolize(farstack, backtrace, "--symbols", native.symbols, "--sysroot", "/")
    pc = int(frames[2]["address"], 16)
    code = (native.symbols / "crashes").read_bytes()[pc:pc + 8]
    log = (f"[ 12.5] crashes[77]: segfault at 0 ip {0x5500_0000_0000 + pc:016x} sp 00007ffc error 6"
           f" in crashes[{form.format(pc=pc, start=0x5500_0000_1000)}] likely on CPU 1\n")
    for first, expected in ((code[0], STACK[:1]), (0x90, [])):
        with_code = log + f"[ 12.5] Code: 90 <{first:02x}> {code[1:].hex(' ')}\n"
        assert places(symbolize(farstack, with_code, "--symbols", native.symbols)[0]) == expected


@pytest.mark.parametrize("dress", [
    "{}\r\n", "{}\r\r\n", "\x1b[1;31m{}\x1b[0m\n", "Oct 02 11:12:13 board app[77]: {}\nother\n",
    "2026-10-02T11:12:13.4567890Z {}  \n\n", "[   12.345678] {}\n", "\ufeff{}\n",
], ids=repr)
def test_prefixes_colours_and_line_ends_change_nothing(farstack, native, backtrace, dress):
    log = "".join(map(dress.format, backtrace.splitlines()))
    frames, _ = symbolize(farstack, log, "--symbols", native.symbols, "--sysroot", "/")
    assert places(frames) == [HANDLER, *STACK]


def test_all_else_passes_byte_for_byte(farstack, arm64):
    noise = random.Random(1).randbytes(3 << 20) + b"x" * 200_000 + b"\n"
    frames = arm64.log(ANDROID).encode().replace(b"\n", b"\r\n")
    log = b"first\n" + noise + frames + b"table[0x10]\n#1 pc\nno end"
    output = subprocess.run([BIN / "farstack", "symbolize", "--symbols", arm64.build.symbols],
                            input=log, stdout=subprocess.PIPE, env=farstack.environment).stdout
    assert ADDED.sub(b"", output) == log
    assert re.fullmatch(rb"    -> store at .*crashes.c:%d \(inlined\) \(unverified\)\r\n"
                        % LINES["store"], ADDED.findall(output)[0])


def test_utf16_is_refused_by_name(farstack, backtrace):
    (farstack.folder / "log").write_text(backtrace, "utf-16")
    result = farstack.run("symbolize", farstack.folder / "log", check=False)
    assert result.returncode == 2 and "UTF-16" in result.stderr


@pytest.mark.parametrize("by", ["log", "file", "build ID"])
def test_each_line_is_answered_before_the_next_comes(farstack, arm64, by):
    exe = {"log": [], "file": ["--exe", arm64.file], "build ID": ["--exe", arm64.id]}[by]
    lines = arm64.log("{pc:#x}" if exe else ANDROID).splitlines(keepends=True)
    with subprocess.Popen(
        [BIN / "farstack", "symbolize", "--json", "--symbols", arm64.build.symbols, *exe],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=farstack.environment,
    ) as process:
        for line, expected in zip(lines, STACK):
            process.stdin.write(line.encode())
            assert select.select([process.stdout], [], [], 60)[0]
            assert places([json.loads(process.stdout.readline()) | {"file": ""}], "") == [expected]
        process.communicate()


def test_a_bad_address_is_answered_and_fails_the_run(farstack, arm64):
    result = subprocess.run([BIN / "farstack", "symbolize", "--exe", arm64.file], text=True,
                            input=f"\ufeffmain\r\n\n 1 \r\n{arm64.frames[2][1]:X}",
                            stdout=subprocess.PIPE, env=farstack.environment)
    assert result.returncode == 2
    assert re.fullmatch(r"main\n    -> not a hexadecimal address\n1\n    -> \?\?\n"
                        rf"\w+\n    -> main at .*:{LINES['main']}\n", result.stdout)
    result = farstack.run("symbolize", "--exe", "12ab34cd", "0", check=False)
    assert result.returncode == 2 and "--symbols" in result.stderr


@pytest.mark.parametrize("name, expected", [("fault", STACK[:1]), ("work", [])])
def test_a_sanitizers_name_for_a_frame_is_checked(farstack, arm64, name, expected):
    log = f"    #0 0x5500001000 in {name} (/bin/crashes+{arm64.frames[0][1]:#x})\n"
    assert places(symbolize(farstack, log, "--symbols", arm64.build.symbols)[0]) == expected
