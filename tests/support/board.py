"""An ARM board under QEMU: Debian's kernel, and a busybox system that lives in memory."""

import contextlib
import io
import lzma
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from foreign import tree
from support.farstack import PROGRAMS
from support.programs import compiler


class Model(NamedTuple):
    kernel: str
    cpu: str
    target: str = "arm64"


MODELS = {
    "6.1": Model("kernel-6.1", "max,pauth-impdef=on"),
    "6.12-16k": Model("kernel-6.12-16k", "max,pauth-impdef=on"),
    "a53": Model("kernel-6.1", "cortex-a53"),
}
# The suite has only a smoke test of these. scripts/check-kernels runs more.
OTHER_MODELS = {
    "5.10": Model("kernel-5.10", "max,pauth-impdef=on"),
    "sid": Model("kernel-sid", "max,pauth-impdef=on"),
    "armhf": Model("kernel-armhf", "cortex-a15", "armhf"),
}
if other := os.environ.get("FARSTACK_KERNEL"):
    MODELS["6.1"] = MODELS["a53"] = OTHER_MODELS[other]
EMULATORS = {
    "arm64": ["qemu-system-aarch64", "-M", "virt"],
    "armhf": ["qemu-system-arm", "-M", "virt,highmem=off"],
}
FULL_SYSTEM = ("board-base", "board-programs", "board-armhf", "board-ssh")

# In the order of loading. A kernel may have some of them built in.
NETWORK_MODULES = (
    "virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci "
    "failover net_failover virtio_net"
).split()
SHELL_PORT = 23
SPARE_PORTS = range(7000, 7016)
BOOT_SECONDS = 240


class BoardError(Exception):
    pass


class Outcome(NamedTuple):
    status: int
    output: str  # standard output and standard error together


@dataclass
class Agent:
    """A farstack-agent that listens on the board."""

    board: "Board"
    pid: int
    port: int  # on the workstation's loopback
    key_file: Path
    log_file: str

    @property
    def url(self) -> str:
        return f"tcp://127.0.0.1:{self.port}"

    @property
    def device_options(self) -> list[str]:
        return ["--device", self.url, "--key-file", str(self.key_file)]

    def log(self) -> str:
        return self.board.run(f"cat {self.log_file}").output

    def is_running(self) -> bool:
        return self.board.run(f"kill -0 {self.pid}", check=False).status == 0


def free_ports(count: int) -> list[int]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


class Board:
    """Boots on entering a `with` block, and is switched off on leaving it.

    `folder` receives the initramfs and console.log. `system` names the trees of foreign.py that
    make up the root file system. The board reaches no network; `ports` maps each of its forwarded
    ports to one on the workstation's loopback.
    """

    def __init__(self, name: str, folder: Path, system: Sequence[str] = FULL_SYSTEM) -> None:
        self.name = name
        self.model = (MODELS | OTHER_MODELS)[name]
        self.folder = folder
        if self.model.target == "armhf":
            system = ["board-base-armhf"]
        self.system = [tree(part) for part in system]
        self.kernel_tree = tree(self.model.kernel)
        self.console = folder / "console.log"
        forwarded = [SHELL_PORT, *SPARE_PORTS]
        self.ports = dict(zip(forwarded, free_ports(len(forwarded))))
        self._spare_ports = list(SPARE_PORTS)
        self._installed: set[Path] = set()

    def __enter__(self) -> "Board":
        initramfs = self._write_initramfs()
        with open(self.console, "wb") as console:
            self._qemu = subprocess.Popen(
                self._qemu_command(initramfs),
                stdin=subprocess.DEVNULL, stdout=console, stderr=console,
            )
        try:
            self._wait_for_boot()
        except BaseException:
            self.__exit__()
            raise
        finally:
            initramfs.unlink()
        return self

    def __exit__(self, *_: object) -> None:
        self._qemu.kill()
        self._qemu.wait()

    def run(
        self, command: str, check: bool = True, timeout: float = 120, stdin: bytes = b""
    ) -> Outcome:
        """Runs a shell command as root in /tmp. With `check`, a failure raises BoardError."""
        marker = f"status-{secrets.token_hex(8)}=".encode()
        line = command.replace("\\", "\\\\").replace("\n", "\\n").encode()
        received = b""
        with self._create_socket() as shell:
            shell.settimeout(timeout)
            shell.connect(("127.0.0.1", self.ports[SHELL_PORT]))
            shell.sendall(marker + b" " + line + b"\n" + stdin)
            shell.shutdown(socket.SHUT_WR)
            # A background job may hold the connection open, so the marker ends the reply.
            while b"\n" not in received.partition(marker)[2]:
                piece = shell.recv(1 << 16)
                if not piece:
                    raise BoardError(f"the board hung up on `{command}`\n{self._console_tail()}")
                received += piece
        output, _, status = received.partition(marker)
        outcome = Outcome(int(status.split()[0]), output.decode(errors="replace"))
        if check and outcome.status != 0:
            raise BoardError(f"`{command}` returned {outcome.status}:\n{outcome.output}")
        return outcome

    def copy(self, *sources: Path, to: str = "/tmp") -> str:
        """Copies files and whole folders into the folder `to`. Returns the first one's path."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
            for source in sources:
                tar.add(source, source.name)
        folder = shlex.quote(to)
        self.run(f"mkdir -p {folder} && tar -xo -C {folder}", stdin=archive.getvalue())
        return f"{to}/{sources[0].name}"

    def take_port(self) -> int:
        """One of the board's forwarded ports, for good."""
        return self._spare_ports.pop(0)

    def module_file(self, name: str) -> Path:
        """The workstation's copy of a module, as Debian ships it: .ko or .ko.xz."""
        for path in self.kernel_tree.rglob(f"{name}.ko*"):
            return path
        raise BoardError(f"{self.model.kernel} has no module {name}")

    def load_modules(self, *names: str) -> None:
        """Loads modules from the kernel's crypto folder in turn, unless they are loaded."""
        for name in names:
            self.run(
                f"cat >/run/{name}.ko && {{ grep -q '^{name} ' /proc/modules || "
                f"insmod /run/{name}.ko; }}",
                stdin=self._module_bytes(name),
            )

    @contextlib.contextmanager
    def agent(
        self, program: Path, key_file: Path, *options: str, user: str = "root"
    ) -> Iterator[Agent]:
        """Runs an agent for the length of a `with` block, as "root" or as "user"."""
        if program not in self._installed:
            self.copy(program, to="/usr/local/bin")
            self._installed.add(program)
        port = self.take_port()
        stem = f"/run/agent-{port}"
        start = shlex.join([
            "exec", f"/usr/local/bin/{program.name}", "--listen", f"0.0.0.0:{port}",
            "--key-file", f"{stem}.key", *options,
        ])
        pid = int(self.run(
            f"""cat >{stem}.key && chmod 600 {stem}.key && chown {user} {stem}.key || exit
            : >{stem}.log
            setsid su {user} -c {shlex.quote(start)} </dev/null >>{stem}.log 2>&1 &
            until grep -q listening {stem}.log; do
                kill -0 $! || {{ cat {stem}.log; exit 1; }}
                sleep 0.05
            done
            echo $!""",
            stdin=key_file.read_bytes(),
        ).output)
        try:
            yield Agent(self, pid, self.ports[port], key_file, f"{stem}.log")
        finally:
            self.run(f"kill -KILL -{pid}", check=False)
            self._spare_ports.append(port)

    def _create_socket(self) -> socket.socket:
        return socket.socket()

    def _module_bytes(self, name: str) -> bytes:
        path = self.module_file(name)
        return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()

    def _write_initramfs(self) -> Path:
        own = self.folder / "root"
        (own / "boot-modules").mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("board_init.sh"), own / "init")
        (own / "init").chmod(0o755)
        subprocess.run(
            [*compiler(self.model.target), PROGRAMS / "hold_event.c", "-o", own / "hold-event"],
            check=True,
        )
        for order, name in enumerate(NETWORK_MODULES):
            with contextlib.suppress(BoardError):
                (own / f"boot-modules/{order}-{name}.ko").write_bytes(self._module_bytes(name))
        path = self.folder / "initramfs"
        # The kernel unpacks one archive after another.
        with open(path, "wb") as initramfs:
            for root in [*self.system, own]:
                subprocess.run(
                    "find . -mindepth 1 -print0 | cpio --quiet -0 -o -H newc -R 0:0",
                    shell=True, cwd=root, stdout=initramfs, check=True,
                )
        return path

    def _qemu_command(self, initramfs: Path) -> list[str]:
        forwards = "".join(
            f",hostfwd=tcp:127.0.0.1:{here}-:{there}" for there, here in self.ports.items()
        )
        return [
            "setpriv", "--pdeathsig", "KILL",
            *EMULATORS[self.model.target], "-cpu", self.model.cpu, "-smp", "2", "-m", "1536",
            "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
            "-kernel", str(next(path for path in self.kernel_tree.rglob("vmlinuz*")
                                if path.is_file())),
            "-initrd", str(initramfs),
            "-append", "console=ttyAMA0 quiet panic=-1 cryptomgr.notests",
            "-netdev", f"user,id=net,restrict=on,ipv6=off{forwards}",
            "-device", "virtio-net-pci,netdev=net,romfile=",
        ]

    def _wait_for_boot(self) -> None:
        deadline = time.monotonic() + BOOT_SECONDS
        while b"board is ready" not in self.console.read_bytes():
            if self._qemu.poll() is not None or time.monotonic() > deadline:
                raise BoardError(f"the board {self.name} did not boot\n{self._console_tail()}")
            time.sleep(0.1)

    def _console_tail(self) -> str:
        return self.console.read_text(errors="replace")[-4000:]
