"""Agents, hosts and a faulty link, all on this machine's loopback."""

import contextlib
import json
import os
import random
import select
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, Optional

from support.farstack import BIN, Farstack, Recording, Stack, Word
from support.waiting import wait_until

# A host sends less than this before its request, and more with it.
HANDSHAKE_SIZE = 500


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def let_run(pid: int, seconds: float) -> None:
    """Waits until the process has had that much more CPU time."""
    goal = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= goal)


def phases_of(stacks: list[Stack]) -> dict[str, int]:
    """How many whole stacks lie in each phase of tests/programs/phases.c."""
    counts: dict[str, int] = {}
    for stack in stacks:
        for name in ("first", "second", "third"):
            if not stack.mark and f"main;{name};work" in ";".join(stack.frames):
                counts[name] = counts.get(name, 0) + stack.samples
    return counts


def with_ballast(program: Path, copy: Path, size: int) -> Path:
    """Copies the program, with that many bytes more that do not compress."""
    ballast = copy.with_suffix(".ballast")
    ballast.write_bytes(random.Random(size).randbytes(size))
    subprocess.run(["objcopy", f"--add-section=.ballast={ballast}", program, copy], check=True)
    return copy


def parent_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])


class Process:
    """A program in the background, whose output goes to files."""

    def __init__(self, farstack: Farstack, name: str, *command: Word) -> None:
        self._out, self._err = farstack.folder / f"{name}.out", farstack.folder / f"{name}.err"
        with self._out.open("w") as out, self._err.open("w") as err:
            self.popen = subprocess.Popen(
                command, cwd=farstack.folder, env=farstack.environment,
                stdin=subprocess.DEVNULL, stdout=out, stderr=err,
            )
        self.pid = self.popen.pid

    @property
    def stdout(self) -> str:
        return self._out.read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._err.read_text(errors="replace")

    def wait(self) -> int:
        return self.popen.wait(120)

    def stop(self, number: int = signal.SIGINT) -> int:
        self.popen.send_signal(number)
        return self.wait()

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()


class Agent(Process):
    @property
    def port(self) -> int:
        wait_until(lambda: "\n" in self.stderr)
        return int(self.stderr.splitlines()[0].rpartition(":")[2])

    @property
    def url(self) -> str:
        return f"tcp://127.0.0.1:{self.port}"


class Phases(Process):
    def enter(self, name: str) -> None:
        self.popen.send_signal(signal.SIGUSR1)
        wait_until(lambda: name in self.stdout)


class Server(Process):
    def events(self, name: str, device: Optional[str] = None) -> list[Any]:
        lines = map(json.loads, self.stdout.split("\n")[:-1])
        return [e for e in lines if e["event"] == name and device in (None, e.get("device"))]

    def wait_for(self, name: str, device: Optional[str] = None, count: int = 1) -> list[Any]:
        wait_until(lambda: len(self.events(name, device)) >= count or self.popen.poll())
        assert len(self.events(name, device)) >= count, self.stdout + self.stderr
        return self.events(name, device)

    @property
    def port(self) -> int:
        return int(self.wait_for("listening")[0]["address"].rpartition(":")[2])


class Proxy:
    """Passes connections on to a port, one at a time, and mistreats them as it is told."""

    def __init__(self, target: int) -> None:
        self.budgets: list[int] = []  # each connection is cut after so many bytes from the target
        self.cut_before_answer = False  # once: when the target speaks after the host's request
        self.cuts_the_caller = False  # the budgets count bytes to the target instead
        self.rate = 0  # bytes a second, or 0 for no limit
        self.cuts = 0
        self.passed = 0  # bytes from the target
        self.down = False  # connections are closed at once
        self.silent = False  # the open connection passes nothing, and stays open
        self._target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"tcp://127.0.0.1:{self.port}"
        self._closing = False
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def cut_at_random(self, seed: int, count: int) -> None:
        """Most cuts fall among the samples, and the rest in a handshake or a greeting."""
        generator = random.Random(seed)
        self.budgets = [generator.randrange(600 if generator.random() < 0.2 else 4000)
                        for _ in range(count)]

    def cut_every(self, size: int) -> None:
        self.budgets = [size] * 100_000

    def close(self) -> None:
        self._closing = True
        self._thread.join()
        self._listener.close()

    def _run(self) -> None:
        while not self._closing:
            if select.select([self._listener], [], [], 0.02)[0]:
                with contextlib.suppress(OSError), self._listener.accept()[0] as near:
                    if not self.down:
                        with socket.create_connection(("127.0.0.1", self._target)) as far:
                            self._relay(near, far)

    def _relay(self, near: socket.socket, far: socket.socket) -> None:
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        from_near = 0
        while not self._closing and not self.down:
            for source in select.select([] if self.silent else [near, far], [], [], 0.02)[0]:
                data = source.recv(1 << 12 if self.rate else 1 << 16)
                if self.rate:
                    time.sleep(len(data) / self.rate)
                if not data:
                    return
                from_near += len(data) if source is near else 0
                if source is far and self.cut_before_answer and from_near > HANDSHAKE_SIZE:
                    self.cut_before_answer = False
                    return
                if source is (near if self.cuts_the_caller else far) and self.budgets:
                    if len(data) >= self.budgets[0]:
                        (near if source is far else far).sendall(data[:self.budgets.pop(0)])
                        self.cuts += 1
                        return
                    self.budgets[0] -= len(data)
                self.passed += len(data) if source is far else 0
                (near if source is far else far).sendall(data)


class Bench(contextlib.ExitStack):
    """Starts things, and ends whatever is left of them."""

    def __init__(self, farstack: Farstack, key: Path, program: Path) -> None:
        super().__init__()
        self.farstack, self.key, self.program = farstack, key, program
        self._started = 0

    def start(self, kind: Any, *command: Word) -> Any:
        self._started += 1
        process = kind(self.farstack, f"process-{self._started}", *command)
        self.callback(process.kill)
        return process

    def phases(self) -> Any:
        process = self.start(Phases, self.program)
        wait_until(lambda: "first" in process.stdout)
        return process

    def agent(self, *options: Word, key: Optional[Path] = None, port: int = 0) -> Any:
        return self.start(Agent, BIN / "farstack-agent", "--listen", f"127.0.0.1:{port}",
                          "--key-file", key or self.key, *options)

    def dial(self, port: int, key: Path, *options: Word) -> Any:
        return self.start(Process, BIN / "farstack-agent", "--connect", f"127.0.0.1:{port}",
                          "--key-file", key, *options)

    def keygen(self, name: str) -> Path:
        path = self.farstack.folder / "keys" / f"{name}.key"
        path.parent.mkdir(exist_ok=True)
        self.farstack.run("keygen", "--name", name, "-o", path)
        return path

    def serve(self, *options: Word) -> Any:
        return self.start(Server, BIN / "farstack", "serve", "--listen", "127.0.0.1:0",
                          "--out", "out", "--key-file", "keys", *options)

    def proxy(self, port: int) -> Proxy:
        proxy = Proxy(port)
        self.callback(proxy.close)
        return proxy

    def record(self, *options: Word) -> Any:
        """Starts `farstack record`, and waits until it samples."""
        host = self.start(Process, BIN / "farstack", "record", "--control", "ctl",
                          "--key-file", self.key, *options)
        self.control("wait")
        return host

    def control(self, *words: str) -> None:
        self.farstack.run("control", "ctl", *words)

    def capture(self, path: Word = "profile.fstk") -> Recording:
        return Recording(self.farstack, self.farstack.folder / path, 0, "", "")


def record_with_stops(bench: Bench, seconds: float) -> list[Recording]:
    """Two local recordings of 0.9 s of work. One's host is stopped, then another's agent."""
    hosts = []
    with contextlib.ExitStack() as stops:
        for side in ("host", "agent"):
            host = bench.start(Process, BIN / "farstack", "record", "-o", side, "--",
                               bench.program, "0.3")
            hosts.append(host)
            command = int(wait_until(lambda: str(host.stdout).partition("\n")[0]))
            stopped = host.pid if side == "host" else parent_of(command)
            os.kill(stopped, signal.SIGSTOP)
            stops.callback(os.kill, stopped, signal.SIGCONT)
        time.sleep(seconds)
    for host in hosts:
        assert host.wait() == 0, host.stderr
    return [bench.capture(side) for side in ("host", "agent")]
