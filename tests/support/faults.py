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
from support.farstack import BIN, Farstack, Word
from support.lab import Bench, Process
from support.scripted_agent import ScriptedAgent
from support.wire import Message

# Far more than any refusal takes, and far less than what is refused would.
MEMORY_CAP, CPU_SECONDS_CAP = 1 << 30, 20
CAPPED = ["prlimit", f"--data={MEMORY_CAP}", f"--cpu={CPU_SECONDS_CAP}"]


def pinned_capture() -> Path:
    return pins.RECORD


def start_host(bench: Bench, wrapper: list[str], listener: socket.socket, *options: Word,
               command: tuple[str, ...] = ("record", "-a")) -> Any:
    return bench.start(Process, *wrapper, BIN / "farstack", *command, "--key-file", bench.key,
                       "--device", f"tcp://127.0.0.1:{listener.getsockname()[1]}", *options)


def play_to_host(bench: Bench, wrapper: list[str], agent: ScriptedAgent, *options: Word,
                 command: tuple[str, ...] = ("record", "-a")) -> Any:
    """Plays the agent while the host stays. Returns the host, which has ended."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = start_host(bench, wrapper, listener, *options, command=command)
        while not select.select([listener], [], [], 0.01)[0] and host.popen.poll() is None:
            continue
        with contextlib.suppress(ConnectionError):
            if host.popen.poll() is None:
                agent.play(listener)
    host.wait()
    return host


def record_script(bench: Bench, wrapper: list[str], script: list[Message],
                  *options: Word) -> tuple[Any, int]:
    """Returns the host, and the samples it acknowledged. A tiny buffer has it do so at once."""
    agent = ScriptedAgent(script, bench.key, in_step=True)
    host = play_to_host(bench, wrapper, agent, "--replay-buffer", "1", *options)
    return host, agent.acknowledged_samples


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
