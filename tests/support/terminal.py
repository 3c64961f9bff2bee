"""Runs a program on a pseudo-terminal, and shows what a terminal would."""

import contextlib
import fcntl
import os
import select
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Sequence

import pyte  # type: ignore[import]

from support.farstack import Word

PATIENCE_SECONDS = 120
UP, DOWN, RIGHT, LEFT, ENTER, ESCAPE = "\033[A", "\033[B", "\033[C", "\033[D", "\r", "\033"


class Terminal:
    def __init__(self, command: Sequence[Word], folder: Path, environment: Mapping[str, str],
                 columns: int, rows: int) -> None:
        self.master, self.slave = os.openpty()
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.output = b""
        self.resize(columns, rows)
        self.first_modes = self.modes()
        inherited = {name: value for name, value in environment.items()
                     if name not in ("COLUMNS", "LINES", "NO_COLOR", "TERM", "LC_ALL")}
        self.process = subprocess.Popen(
            command, cwd=folder, env={**inherited, "TERM": "xterm", "LC_ALL": "C.UTF-8"},
            stdin=self.slave, stdout=self.slave, stderr=self.slave, start_new_session=True,
            preexec_fn=self._prepare_child,
        )

    @staticmethod
    def _prepare_child() -> None:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        # A suite that runs in the background inherits these as ignored.
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):
            signal.signal(number, signal.SIG_DFL)

    def modes(self) -> list[Any]:
        return termios.tcgetattr(self.master)

    def resize(self, columns: int, rows: int) -> None:
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    @property
    def lines(self) -> list[str]:
        return [line.rstrip() for line in self.screen.display]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def _read(self, seconds: float) -> None:
        while select.select([self.master], [], [], seconds)[0]:
            data = os.read(self.master, 1 << 16)
            self.output += data
            self.stream.feed(data)
            seconds = 0

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            has_ended = self.process.poll() is not None
            self._read(0.02)
            if has_ended or time.monotonic() > deadline:
                assert condition(), f"it did not come to pass; the screen is:\n{self.text}"

    def wait_for(self, *texts: str) -> None:
        self.wait_until(lambda: all(text in self.text for text in texts))

    def finish(self) -> int:
        self.wait_until(lambda: self.process.poll() is not None)
        self._read(0.05)
        return self.process.returncode

    @property
    def is_restored(self) -> bool:
        """Its modes are as at first, and it shows its own screen, with a cursor, and wraps."""
        return (self.modes() == self.first_modes and not self.screen.cursor.hidden
                and pyte.modes.DECAWM in self.screen.mode
                and self.output.count(b"\033[?1049h") == self.output.count(b"\033[?1049l"))


@contextlib.contextmanager
def on_terminal(command: Sequence[Word], folder: Path, environment: Mapping[str, str],
                columns: int = 100, rows: int = 24) -> Iterator[Terminal]:
    terminal = Terminal(command, folder, environment, columns, rows)
    try:
        yield terminal
    finally:
        if terminal.process.poll() is None:
            os.killpg(terminal.process.pid, signal.SIGKILL)
        terminal.process.wait()
        os.close(terminal.master)
        os.close(terminal.slave)
