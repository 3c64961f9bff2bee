"""`farstack symbolize` on real crashes of stripped programs on the board."""

import zipfile

import pytest

from support.logs import HANDLER, STACK, assert_agrees_with_llvm, places, symbolize
from support.names import code_symbols
from support.programs import build_program


@pytest.mark.parametrize("target", ["arm64", "armhf"])
def test_a_backtrace_is_named_with_the_devices_files(agent, board, farstack, tmp_path, target):
    build = build_program(tmp_path, target, "crashes.c", "-fasynchronous-unwind-tables",
                          "-fexceptions", "-rdynamic")
    program = board.copy(build.stripped / "crashes")
    log = board.run(f"{program} backtrace 2>&1", check=False).output
    # Only the device's copy can tell which of two files of that name ran.
    build_program(build.symbols, target, "crashes.c", "-DREBUILT")
    frames, missing = symbolize(farstack, log, *agent.device_options, "--symbols", build.symbols)
    assert places(frames) == [HANDLER, *STACK], log
    assert_agrees_with_llvm(frames, build.symbols / "crashes")
    assert missing == {"libc.so.6": "no-debug-info"}
    assert "__libc_start_main" in [item["function"] for f in frames for item in f["functions"]]


@pytest.mark.parametrize("target", ["arm64", "armhf"])
def test_the_kernels_line_about_a_segfault_is_named(board, farstack, tmp_path, target):
    build = build_program(tmp_path, target, "crashes.c")
    program = board.copy(build.stripped / "crashes")
    log = board.run(f"""setting=/proc/sys/debug/exception-trace; before=$(cat $setting)
        echo 1 >$setting; {program}; echo $before >$setting; dmesg | tail -n 30""").output
    log = log[log.rindex("]: unhandled"):]
    frames, _ = symbolize(farstack, log, "--symbols", build.symbols)
    assert places(frames)[0] == STACK[0], log
    assert places(frames)[1][-1][0] == "fault"  # the link register, left by the call before


def test_the_device_names_bare_kernel_addresses(agent, board, farstack):
    board.load_modules("af_alg")
    symbols = board.run("grep -wE 'vfs_read|af_alg_release' /proc/kallsyms").output.splitlines()
    log = "".join(f"pc : {int(line.split()[0], 16) + 8:#x}\n" for line in symbols)
    frames, missing = symbolize(farstack, log, *agent.device_options)
    assert [frame["functions"][0]["function"] for frame in frames] == ["vfs_read", "af_alg_release"]
    assert all(frame["unverified"] for frame in frames)
    assert missing == {"vmlinux": "not-found", "af_alg.ko": "not-found"}

    after_panic = log + "Kernel Offset: 0x1000 from 0xffff800008000000\n"
    assert not [f for f in symbolize(farstack, after_panic, *agent.device_options)[0]
                if f["functions"]]


def test_the_device_sends_only_programs_and_libraries(agent, board, farstack, tmp_path):
    build = build_program(tmp_path, "arm64", "crashes.c")
    image = bytearray((build.symbols / "crashes").read_bytes())
    image[16] = 4  # ET_CORE
    (tmp_path / "core").write_bytes(image)
    (tmp_path / "notes").write_text("text")
    board.copy(tmp_path / "core", tmp_path / "notes", build.symbols / "crashes")
    log = "".join(f"#00 pc 000000000900  /tmp/{name}\n" for name in ("core", "notes", "crashes"))
    _, missing = symbolize(farstack, log, *agent.device_options)
    assert missing.pop("crashes", "") != "not-found"
    assert missing == {"core": "not-found", "notes": "not-found"}


def test_a_library_is_fetched_out_of_an_apk(agent, board, farstack, tmp_path):
    library = build_program(tmp_path, "arm64", "crashes.c").symbols / "crashes"
    with zipfile.ZipFile(tmp_path / "base.apk", "w") as apk:
        apk.write(library, "lib/arm64-v8a/libapp.so")
    work = next(symbol.start for symbol in code_symbols(library) if symbol.name == "work")
    apk = board.copy(tmp_path / "base.apk")
    log = f"#00 pc {work:016x}  {apk}!libapp.so (offset 0x35) (work)\n"
    frames, missing = symbolize(farstack, log, *agent.device_options)
    assert places(frames, "libapp")[0][-1][0] == "work" and not missing
