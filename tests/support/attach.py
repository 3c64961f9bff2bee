"""Attaches to tests/programs/thread_relay.c, whose threads each start the next one and end.

As a program, it is scripts/check-attach.
"""

import argparse
import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence

from support.board import Board
from support.farstack import BIN, Farstack, Word
from support.programs import build_program
from support.targets import EACH_FAULT_BRIEFLY, by_thread, stat, values

SAMPLED_FAULTS = 20
# Far more than starting the threads causes.
COUNTED_FAULTS = 10000
# Its chains, and whether its first thread exits.
FORMS = ["1 {}", "1 {} abdicate", "3 {}"]
NOBODY = 65534


class Bench(NamedTuple):
    farstack: Farstack
    options: Sequence[Word]  # that reach the agent
    start: Callable[[str], int]  # runs the relay with these arguments, and returns its pid


def end_group(leader: "subprocess.Popen[str]") -> None:
    if leader.poll() is None:
        os.killpg(leader.pid, signal.SIGKILL)


@contextlib.contextmanager
def local_bench(unprivileged: bool) -> Iterator[Bench]:
    # That user may be unable to reach the checkout, or pytest's folders.
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        farstack = Farstack(folder)
        key = farstack.keygen()
        shutil.copy(BIN / "farstack-agent", folder)
        program = build_program(folder, "native", "thread_relay.c").symbols / "thread_relay"
        user = []
        if unprivileged and not os.geteuid():
            user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            for path in (folder, key):
                os.chown(path, NOBODY, NOBODY)

        def spawn(*command: Word) -> str:
            child = stack.enter_context(subprocess.Popen(
                [*user, *command], cwd=folder, text=True, start_new_session=True,
                stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
            stack.callback(end_group, child)
            assert child.stdout
            return child.stdout.readline()

        def start(arguments: str) -> int:
            # The shell reaps it, which is what the recording's command waits for.
            return int(spawn("sh", "-c", f"{program} {arguments}; true"))

        greeting = spawn("./farstack-agent", "--listen", "127.0.0.1:0", "--key-file", key)
        address = greeting.split()[-1]
        yield Bench(farstack, ["--device", f"tcp://{address}", "--key-file", key], start)


@contextlib.contextmanager
def board_bench(board: Board, farstack: Farstack, user: str) -> Iterator[Bench]:
    build = build_program(farstack.folder, "arm64", "thread_relay.c")
    program = board.copy(build.symbols / "thread_relay")

    def start(arguments: str) -> int:
        return int(board.run(
            f": >relay.pid; setsid su {user} -c '{program} {arguments}; true' "
            "</dev/null >>relay.pid 2>&1 &\n"
            "until [ -s relay.pid ]; do sleep 0.02; done; cat relay.pid").output)

    with board.agent(BIN / "farstack-agent-arm64", farstack.keygen(), user=user) as agent:
        yield Bench(farstack, agent.device_options, start)


def finishing(pid: int) -> list[str]:
    return ["sh", "-c", f"kill -USR1 {pid}; while [ -e /proc/{pid} ]; do sleep 0.01; done"]


def verdict(found: int, least: int, most: int) -> str:
    return "missed" if found < least else "doubled" if found > most else "right"


def try_record(bench: Bench, form: str) -> str:
    pid = bench.start(form.format(SAMPLED_FAULTS))
    recording = bench.farstack.record(
        finishing(pid), *bench.options, "-p", str(pid), *EACH_FAULT_BRIEFLY)
    expected = SAMPLED_FAULTS * int(form.split()[0])
    found = sum(by_thread(recording.stacks).values())
    if found != expected:
        print(f"{form.format(SAMPLED_FAULTS)}: {found} of {expected} samples",
              recording.stderr, *recording.stacks, sep="\n", flush=True)
    recording.path.unlink()
    return verdict(found, expected, expected)


def try_stat(bench: Bench, form: str) -> str:
    pid = bench.start(form.format(COUNTED_FAULTS))
    [totals] = stat(bench.farstack, *bench.options, "-p", str(pid),
                    "-e", "page-faults:u,minor-faults:u", "--", *finishing(pid))
    expected = COUNTED_FAULTS * int(form.split()[0])
    verdicts = {verdict(count, expected, expected + COUNTED_FAULTS // 2)
                for count in values(totals).values()}
    return min(verdicts)


def tally(bench: Bench, attempt: Callable[[Bench, str], str], times: int) -> "Counter[str]":
    return Counter(attempt(bench, FORMS[i % len(FORMS)]) for i in range(times))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/check-attach")
    parser.add_argument("times", type=int, nargs="?", default=1000)
    parser.add_argument("--board", action="store_true", help="attach on the emulated board")
    arguments = parser.parse_args()
    all_right = True
    with contextlib.ExitStack() as stack:
        if arguments.board:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            board = stack.enter_context(Board("6.1", folder))
            board.run("sysctl kernel.perf_event_paranoid=2")
        for user in ["root", "user"] if arguments.board or not os.geteuid() else ["user"]:
            for attempt in (try_record, try_stat):
                with tempfile.TemporaryDirectory() as name, (
                    board_bench(board, Farstack(Path(name)), user) if arguments.board
                    else local_bench(user == "user")
                ) as bench:
                    verdicts = tally(bench, attempt, arguments.times)
                print(f"{attempt.__name__[4:]} as {user}: {dict(verdicts)}", flush=True)
                all_right &= set(verdicts) == {"right"}
    sys.exit(0 if all_right else 1)


if __name__ == "__main__":
    main()
