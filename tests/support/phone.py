"""A board dressed as a phone: the real adbd, toybox and mksh, reached with the real adb.

The emulator, adb and farstack share a network namespace with only a loopback, so adb cannot find
anybody's real device or server. Only the harness's own root shell has busybox on its PATH.
"""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

from foreign import tree
from support.board import Board
from support.farstack import PROGRAMS, Farstack
from support.programs import compiler
from support.waiting import wait_until

# Holds the namespace, and hands out one of its sockets for each byte that it is sent.
HOLDER = """
import socket, subprocess
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
line = socket.socket(fileno=0)
while line.recv(1):
    with socket.socket() as made:
        socket.send_fds(line, [b"."], [made.fileno()])
"""
DRESS = """
mkdir -p /system/bin /run/properties /data/local/tmp /data/user/0/com.example.game \
    /data/user/10/com.example.game /dev/pts
mount -t devpts devpts /dev/pts
cd /system/bin
for name in $(/bin/toybox); do ln -s /bin/toybox $name; done
for name in getprop setprop pm run-as simpleperf; do ln -sf /system/phone_tools.sh $name; done
ln -s /bin/busybox unzip
chmod 755 /system/phone_tools.sh
mv /system/as_root . && chmod 4755 as_root
ln -sf /bin/mksh sh && ln -sf mksh /bin/sh
echo shell:x:2000:2000::/:/bin/sh >>/etc/passwd
echo shell:x:2000: >>/etc/group
: >/run/properties/debug.perf_event_mlock_kb
chown -R 2000 /run/properties /data/local/tmp
chown 10001 /data/user/0/* && chown 1010001 /data/user/10/*
"""


class Phone(Board):
    """Its kernel is 5.10, as on a phone of Android 12. Each serial is an adbd of its own."""

    def __init__(self, folder: Path) -> None:
        super().__init__("5.10", folder, ["board-base", "phone"])
        self._stack = contextlib.ExitStack()
        self._daemons: dict[str, tuple[int, int]] = {}
        self.environment = {
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "HOME": str(folder),
            "ADB_MDNS": "0", "ADB_EMU": "0",
        }

    def __enter__(self) -> "Phone":
        with self._stack:
            self._make_namespace()
            super().__enter__()
            self._stack.callback(super().__exit__)
            self._dress()
            self._start_server()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def adopt(self, farstack: Farstack) -> None:
        """Makes that farstack run where it finds this phone, and no other."""
        farstack.prefix = self.prefix
        farstack.environment = self._environment_over(farstack.environment)

    def adb(self, *words: str) -> str:
        return subprocess.check_output(
            [*self.prefix, "adb", *words], env=self._environment_over(dict(os.environ)),
            stdin=subprocess.DEVNULL, text=True, timeout=120,
        )

    def add_device(self, uid: int) -> str:
        """Starts an adbd as that user, and returns its serial. It is not connected yet."""
        port = self.take_port()
        serial = f"127.0.0.1:{self.ports[port]}"
        self._daemons[serial] = port, uid
        self.restart_adbd(serial)
        return serial

    def stop_adbd(self, serial: str, signal: str = "KILL") -> None:
        port, _ = self._daemons[serial]
        self.run(f"kill -{signal} $(cat /run/adbd-{port})", check=False)

    def restart_adbd(self, serial: str) -> None:
        port, uid = self._daemons[serial]
        self.stop_adbd(serial)
        self.run(f"""cd /; while netstat -ltn | grep -q ':{port} '; do sleep 0.05; done
            setsid env -i PATH=/system/bin ADBD_PORT={port} /busybox/nsenter -F -S {uid} -G {uid} \
                /usr/sbin/adbd </dev/null >/run/adbd-{port}.log 2>&1 &
            echo $! >/run/adbd-{port}
            until netstat -ltn | grep -q ':{port} '; do
                kill -0 $! || {{ cat /run/adbd-{port}.log; exit 1; }}
                sleep 0.05
            done""")

    def connect(self, serial: str) -> None:
        self.adb("connect", serial)
        wait_until(lambda: f"{serial}\tdevice" in self.adb("devices"), f"{serial} is connected")

    def _environment_over(self, base: dict[str, str]) -> dict[str, str]:
        kept = {key: base[key] for key in base if not key.startswith(("ADB_", "ANDROID_"))}
        return kept | self.environment

    def _start(self, words: list[str], stdin: int = subprocess.DEVNULL) -> int:
        process = self._stack.enter_context(subprocess.Popen(
            words, stdin=stdin, env=self._environment_over(dict(os.environ))
        ))
        self._stack.callback(process.kill)
        return process.pid

    def _make_namespace(self) -> None:
        self._line, theirs = socket.socketpair()
        as_root = ["--map-root-user"] if os.geteuid() else []
        with theirs:
            holder = self._start(
                ["unshare", "--net", *as_root, sys.executable, "-c", HOLDER], theirs.fileno()
            )
        self._create_socket().close()
        as_root = ["--user", "--preserve-credentials"] if os.geteuid() else []
        self.prefix = ["nsenter", "--target", str(holder), "--net", *as_root]

    def _create_socket(self) -> socket.socket:
        self._line.send(b".")
        _, [descriptor], _, _ = socket.recv_fds(self._line, 1, 1)
        return socket.socket(fileno=descriptor)

    def _qemu_command(self, initramfs: Path) -> list[str]:
        return [*self.prefix, *super()._qemu_command(initramfs)]

    def _dress(self) -> None:
        as_root = self.folder / "as_root"
        subprocess.run([*compiler("arm64"), PROGRAMS / "phone/as_root.c", "-o", as_root],
                       check=True)
        self.copy(as_root, Path(__file__).with_name("phone_tools.sh"), to="/system")
        self.run(DRESS)

    def _start_server(self) -> None:
        root = tree("adb")
        libraries = ":".join({str(path.parent) for path in root.glob("usr/lib/**/android/*.so*")})
        libraries += "".join(f":{path}" for path in root.glob("usr/lib/*-linux-gnu"))
        program = self.folder / "bin/adb"
        program.parent.mkdir()
        program.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {root}/usr/bin/adb "$@"\n')
        program.chmod(0o755)
        self._start([*self.prefix, "setpriv", "--pdeathsig", "KILL", "adb", "nodaemon", "server"])

        def listens() -> bool:
            with self._create_socket() as trial:
                return trial.connect_ex(("127.0.0.1", 5037)) == 0

        wait_until(listens, "adb's server listens")
