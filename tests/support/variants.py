"""The ways in which the shapes are built, and the machines on which each build runs."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from foreign import CACHE, tree
from support.farstack import PROGRAMS, Word
from support.programs import RELEASE, TRIPLETS, Build, compiler, is_arm64

SOURCES = PROGRAMS / "shapes"
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
FRAME_POINTERS = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"
EHABI = "-funwind-tables"


class Variant(NamedTuple):
    name: str
    machines: str  # "native", and models of the board
    flags: str = ""
    family: str = "gcc"
    linker: str = "bfd"
    protection: str = "standard"  # -mbranch-protection, on arm64
    # Which rows of the table of shapes apply: "c", "musl", "go", "rust", "fp" or "chain".
    suite: str = "c"
    board_target: str = "arm64"
    agent: str = "arm64"
    record_options: str = ""

    def target(self, machine: str) -> str:
        return "native" if machine == "native" else self.board_target


def arm32(name: str, machines: str, flags: str, agent: str = "arm64") -> Variant:
    return Variant(name, machines, flags, board_target="armhf", agent=agent)


# No 32-bit build runs on 6.12-16k, where Debian's armhf libraries are aligned too finely to load.
VARIANTS = [
    Variant("gcc", "native 6.1 6.12-16k a53"),
    Variant("gcc-nopie-4k", "native 6.1", "-no-pie -Wl,-z,max-page-size=4096",
            protection="pac-ret+leaf"),
    Variant("gcc-mold-16k", "native 6.12-16k", "-Wl,-z,max-page-size=16384", linker="mold",
            protection="pac-ret+leaf+b-key"),
    Variant("clang-lld-64k", "native 6.12-16k a53", "-Wl,-z,max-page-size=65536", "clang", "lld"),
    Variant("clang-lld-no-rosegment", "native 6.1", "-no-pie -Wl,--no-rosegment", "clang", "lld",
            protection="pac-ret+b-key"),
    Variant("debug-frame-only", "native 6.1", NO_TABLES),
    Variant("no-eh-frame-hdr", "native 6.12-16k", "-Wl,--no-eh-frame-hdr"),
    Variant("no-build-id", "native 6.1", "-Wl,--build-id=none"),
    arm32("arm-ehabi", "6.1", f"-marm {EHABI}"),
    arm32("thumb-ehabi", "a53", f"-mthumb {EHABI}", agent="armhf"),
    arm32("arm-dwarf", "a53", f"-marm {NO_TABLES}"),
    arm32("thumb-dwarf", "6.1", f"-mthumb {NO_TABLES}"),
    # Without unwind tables, clang saves no return address in a function that never returns.
    Variant("clang-thumb", "a53", "-mthumb -fasynchronous-unwind-tables", "clang", "lld",
            board_target="armhf"),
    # gcc leaves a leaf without a frame record whatever it is told; clang does not.
    Variant("call-graph-fp", "native 6.1", FRAME_POINTERS, "clang", "lld", suite="fp",
            record_options="--call-graph fp"),
    Variant("frame-pointers", "native 6.1 a53", FRAME_POINTERS, "clang", "lld", suite="chain"),
    Variant("musl-static", "6.1", suite="musl"),
    Variant("go", "native 6.1", "-B 0x0123456789abcdef0123456789abcdef01234567", suite="go"),
    Variant("go-no-dwarf", "native 6.12-16k", "-w", suite="go"),
    Variant("rust-legacy", "native", "-Csymbol-mangling-version=legacy", suite="rust"),
    Variant("rust-v0", "native", "-Csymbol-mangling-version=v0", suite="rust"),
]


def variants_on(machine: str) -> list[Variant]:
    return [variant for variant in VARIANTS if machine in variant.machines.split()]


def run(*command: Word, **environment: str) -> None:
    subprocess.run(command, cwd=SOURCES, env={**os.environ, **environment}, check=True)


def c_command(variant: Variant, target: str, scratch: Path) -> list[str]:
    # A cross gcc finds a linker other than its own only as `ld` in a -B folder.
    choice = f"-fuse-ld={variant.linker}"
    if variant.linker == "mold":
        (scratch / "ld").symlink_to(shutil.which("mold") or "mold")
        choice = f"-B{scratch}"
    protection = [f"-mbranch-protection={variant.protection}"] if is_arm64(target) else []
    return [
        *compiler(target, variant.family), choice, *RELEASE, *protection, "-Wl,--build-id",
        *variant.flags.split(),
    ]


def build_c(variant: Variant, target: str, out: Path) -> None:
    cc = c_command(variant, target, out.parent)
    library = [word for word in cc if word != "-no-pie"] + ["-shared", "-fPIC"]
    tableless = [*library, *NO_TABLES.split(), "-g0", "relay.c"]
    run(*library, "plugin.c", "-DPLUGIN=a", "-o", out / "liba.so")
    run(*library, "plugin.c", "-DPLUGIN=b", "-o", out / "libb.so")
    run(*library, "linked.c", "-o", out / "liblinked.so")
    run(*tableless, "-DRELAY=framed", "-fno-omit-frame-pointer", "-o", out / "libframed.so")
    run(*tableless, "-DRELAY=bare", "-fomit-frame-pointer", "-o", out / "libbare.so")
    run(*cc, "twin.c", "gate.c", "-o", out / "twin")

    inputs: list[Word] = [
        *"main.c gate.c frames.c signals.c libraries.c tasks.c written_frames.S".split()
    ]
    if is_arm64(target):
        inputs.append(out.parent / "sve.o")
        run(*cc, "-march=armv8.2-a+sve", "-c", "sve.c", "-o", inputs[-1])
    run(*cc, *inputs, f"-L{out}", "-llinked", "-lframed", "-lbare", "-Wl,-rpath,$ORIGIN",
        "-o", out / "shapes")
    if EHABI in variant.flags:
        for path in out.iterdir():
            run(f"{TRIPLETS[target]}-objcopy", "--remove-section=.debug_frame", path)


def build_musl(variant: Variant, target: str, out: Path) -> None:
    root = tree("musl-arm64")
    lib = root / "usr/lib/aarch64-linux-musl"
    run(f"{TRIPLETS[target]}-gcc", *RELEASE, "-static", "-nostdlib", "-nostdinc",
        "-isystem", root / "usr/include/aarch64-linux-musl", lib / "crt1.o", lib / "crti.o",
        "musl_thread.c", "gate.c", "-Wl,--start-group", lib / "libc.a", "-lgcc", "-Wl,--end-group",
        lib / "crtn.o", "-o", out / "shapes")


def build_go(variant: Variant, target: str, out: Path) -> None:
    run("go", "build", f"-ldflags={variant.flags}", "-o", out / "shapes", "shapes.go",
        GOARCH="" if target == "native" else target, CGO_ENABLED="0", GOCACHE=str(CACHE / "go"),
        GOPATH=str(out.parent / "gopath"))


def build_rust(variant: Variant, target: str, out: Path) -> None:
    # Asking for the legacy mangling by name is an unstable option.
    run("rustc", "--edition=2021", "-O", "-Zunstable-options", variant.flags, "shapes.rs",
        "-o", out / "shapes", RUSTC_BOOTSTRAP="1")


def build_variant(variant: Variant, machine: str, folder: Path) -> Build:
    """Builds a program called `shapes`, and what it needs beside it."""
    build = Build.create(folder)
    target = variant.target(machine)
    builder = {"musl": build_musl, "go": build_go, "rust": build_rust}.get(variant.suite, build_c)
    builder(variant, target, build.symbols)
    build.strip(target)
    return build
