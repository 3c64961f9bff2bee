"""Full disks, sudden deaths and tight limits, for farstack to meet."""

import contextlib
import os
import resource
import select
import socket
import subprocess
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import pytest

from support import pins
from support.conversation import AGENT, Line, RecordedAgent
from support.farstack import BIN, Farstack, Word
from support.lab import Bench, Process

# Far more than any refusal takes, and far less than what is refused would.
MEMORY_CAP, CPU_SECONDS_CAP = 1 << 30, 20
CAPPED = ["prlimit", f"--data={MEMORY_CAP}", f"--cpu={CPU_SECONDS_CAP}"]


def pinned_capture() -> Path:
    return min(pins.CAPTURES.glob("*-record.fstk"))


def pinned_scene() -> pins.Scene:
    return pins.load_scenes(min(pins.PINS.glob("*.conversations.zst")))["record"]


def plain_script() -> list[Line]:
    """The pinned agent's part and its files, with no cut, no cue to wait for, and no command."""
    lines: list[Line] = []
    for line in pinned_scene().lines:
        if line.kind == "fetch" or (line.speaker == AGENT and line.kind != "resumed"):
            is_repeated = (line.sequence or line.kind == "hello") and any(
                (old.kind, old.sequence) == (line.kind, line.sequence) for old in lines)
            lines += [] if is_repeated else [line]
    return [line._replace(message={**line.message, "status": 0})
            if line.kind == "finished" else line for line in lines]


def start_host(bench: Bench, wrapper: list[str], listener: socket.socket, *options: Word) -> Any:
    return bench.start(Process, *wrapper, BIN / "farstack", "record", "-a", "--key-file", bench.key,
                       "--device", f"tcp://127.0.0.1:{listener.getsockname()[1]}", *options)


def record_script(bench: Bench, wrapper: list[str], script: list[Line],
                  *options: Word) -> tuple[Any, int]:
    """Plays the agent while the host stays. Returns the host, and the samples it acknowledged."""
    agent = RecordedAgent(script, bench.key)
    agent.in_step = True
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = start_host(bench, wrapper, listener, *options)
        while not select.select([listener], [], [], 0.01)[0] and host.popen.poll() is None:
            continue
        with agent, contextlib.suppress(ConnectionError):
            if host.popen.poll() is None:
                agent.play(listener)
    host.wait()
    return host, samples_in([line for line in script if line.sequence <= agent.acknowledged])


def samples_in(lines: list[Line]) -> int:
    return sum(line.message["samples"] for line in lines if line.kind == "chunk")


def run_under(farstack: Farstack, wrapper: list[str],
              *arguments: Word) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([*wrapper, BIN / "farstack", *arguments], cwd=farstack.folder,
                          env=farstack.environment, stdin=subprocess.DEVNULL, capture_output=True,
                          text=True, timeout=120)


def cap(pid: int) -> None:
    resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    resource.prlimit(pid, resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))


def killed_at(call: str, number: int) -> list[str]:
    """Runs a command until its main thread is about to make that system call for the nth time."""
    return ["strace", "-o", os.devnull, "-e", f"trace={call}",
            "-e", f"inject={call}:signal=KILL:when={number}"]


class Disk(NamedTuple):
    """A small file system, which only commands that run under `wrapper` see at `path`."""

    path: Path
    wrapper: list[str]
    view: Path  # the same folder, for everyone else

    def leave_free(self, size: int) -> None:
        filler = self.view / ".filler"
        filler.unlink(missing_ok=True)
        status = os.statvfs(self.view)
        filler.write_bytes(bytes(status.f_bavail * status.f_frsize - size))

    def names(self) -> set[str]:
        return set(os.listdir(self.view)) - {".filler"}


@contextlib.contextmanager
def small_disk(path: Path) -> Iterator[Disk]:
    path.mkdir()
    script = 'mount -t tmpfs -o size=32m none "$0" && echo mounted && exec cat'
    with subprocess.Popen(["unshare", "--map-root-user", "--mount", "sh", "-c", script, path],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout or not holder.stdout.readline():
            pytest.skip("this machine allows no user namespace, in which to mount a small disk")
        wrapper = ["nsenter", f"--target={holder.pid}", "--user", "--mount",
                   "--preserve-credentials", "env", f"--chdir={path.parent}"]
        yield Disk(path, wrapper, Path(f"/proc/{holder.pid}/root{path}"))
