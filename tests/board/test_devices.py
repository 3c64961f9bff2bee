"""ssh:// against dropbear and --sudo, on the board."""

import contextlib
import os
import select
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.board_ssh import PASSWORD, SshServers
from support.farstack import BIN, Recording
from support.logs import HANDLER, STACK, places, symbolize
from support.programs import build_program
from support.waiting import wait_until

NOTHING = "/busybox/true"
# Prints a line, spins until it is let go, and prints another.
HELD = ["sh", "-c", "echo begun; until [ -e /run/go ]; do :; done; echo ended; exit 7"]


@pytest.fixture(scope="module")
def servers(boards, tmp_path_factory):
    return SshServers(boards("6.1"), tmp_path_factory.mktemp("ssh"))


def processes(farstack):
    """The command lines, by pid, of all that this test's farstack has started and that lives."""
    mark = f"TMPDIR={farstack.environment['TMPDIR']}\0".encode()
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "cmdline").read_text().split("\0")
    return found


def on_board(board, pattern="[a]gent-[0-9a-f]* --|[/]run/go"):
    return board.run(f"ps -o pid,args | grep -E '{pattern}'", check=False).output


@pytest.fixture
def ssh(servers, farstack, board):
    """The servers. Afterwards nothing of the test's may be left, here or on the board."""
    board.run("rm -f /run/go")
    with tempfile.TemporaryDirectory() as scratch:
        farstack.environment.update(PATH=servers.path, TMPDIR=scratch, SSH_ASKPASS_REQUIRE="never")
        # With one cache for all, the kernel's symbols cross the link only once.
        farstack.environment["XDG_CACHE_HOME"] = str(servers.folder / "cache")
        yield servers
        try:
            # Less than the minute for which an agent sits out a cut.
            wait_until(lambda: not on_board(board), "the agent has gone", 45)
            wait_until(lambda: not processes(farstack), "the tools have gone", 45)
            assert not os.listdir(scratch)
        finally:
            board.run("touch /run/go")
            for pid in processes(farstack):
                os.kill(pid, signal.SIGKILL)


class OnTerminal:
    """A farstack record in the foreground of a terminal of its own."""

    def __init__(self, farstack, *arguments):
        self.farstack = farstack
        self.text = ""
        self.terminal, theirs = os.openpty()
        self.process = subprocess.Popen(
            # A suite that was started in the background would pass on its deafness to Ctrl-C.
            ["env", "--default-signal=INT", "setsid", "--ctty", BIN / "farstack", "record",
             *arguments],
            cwd=farstack.folder, env=farstack.environment,
            stdin=theirs, stdout=theirs, stderr=theirs,
        )
        self._theirs = theirs

    def _read(self):
        while select.select([self.terminal], [], [], 0)[0]:
            self.text += os.read(self.terminal, 4096).decode(errors="replace")
        return self.text

    def expect(self, text):
        wait_until(lambda: text in self._read() or self.process.poll() is not None, text)
        assert text in self._read()
        return self

    def type(self, text):
        os.write(self.terminal, text.encode())

    def finish(self):
        wait_until(lambda: self._read() is None or self.process.poll() is not None, "it ends")
        text = self._read()
        os.close(self.terminal)
        os.close(self._theirs)
        path = self.farstack.folder / "profile.fstk"
        return Recording(self.farstack, path, self.process.returncode, text, text)


def hold(farstack, url, *options):
    return OnTerminal(farstack, "--device", url, *options, "--", *HELD).expect("begun")


def kill_tools(farstack, name):
    for pid, words in processes(farstack).items():
        if os.path.basename(words[0]) == name:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def refusal(farstack, *options):
    recording = farstack.record(NOTHING, *options, check=False)
    assert recording.status == 125
    assert len(recording.stderr.splitlines()) == 1, recording.stderr
    return recording.stderr


def test_a_board_that_never_saw_the_agent_is_profiled_and_is_sent_it_once(
    farstack, ssh, board, tmp_path
):
    build = build_program(tmp_path, "arm64", "brief.c")
    board.copy(build.stripped / "brief", to="/root")
    board.run("rm -rf /tmp/farstack-0")
    recording = farstack.record("./brief", "--device", ssh.url(), "--symbols", build.symbols)
    assert any("last_half" in stack.frames and not stack.mark for stack in recording.stacks)
    assert not on_board(board) and not processes(farstack)

    describe = "stat -c '%n %i %z' /tmp/farstack-0 /tmp/farstack-0/*"
    before = board.run(describe).output
    words = ["two words", "it's", '"quoted"', "$HOME `id` *", "", "a\nb", "back\\slash", "é"]
    script = 'printf "[%s]" "$@"; echo aside >&2; exit 42'
    again = farstack.record(["sh", "-c", script, "sh", *words], "--device", ssh.url(), check=False)
    assert (again.status, again.stdout) == (42, "".join(f"[{word}]" for word in words))
    assert "aside\n" in again.stderr
    assert board.run(describe).output == before


def test_a_crash_is_named_over_ssh_as_the_guide_says(farstack, ssh, board, tmp_path):
    build = build_program(tmp_path, "arm64", "crashes.c")
    program = board.copy(build.stripped / "crashes", to="/opt")
    log = board.run(f"{program} backtrace 2>&1", check=False).output
    options = "--device", ssh.url(), "--symbols", build.symbols
    assert places(symbolize(farstack, log, *options)[0]) == [HANDLER, *STACK]
    result = farstack.run("symbolize", "crash.log", *options)
    print(result.stdout, result.stderr)
    assert "it has no debug information" in result.stderr


def test_a_changed_agent_is_replaced_and_never_run(farstack, ssh, board):
    options = ("--device", ssh.url(), "--agent-dir", "it's new/here")
    farstack.record(NOTHING, *options)
    board.run("""cd "/root/it's new/here/farstack-0" && for agent in agent-*; do
        printf '#!/bin/sh\\ntouch /run/foreign; exit\\n' | dd of=$agent conv=notrunc; done""")
    assert farstack.record("/busybox/echo fine", *options).stdout == "fine\n"
    assert board.run("[ -e /run/foreign ]", check=False).status == 1


@pytest.mark.parametrize("preparation, cause", [
    ("mount -o remount,ro .", "Read-only file system"),
    ("mount -o remount,noexec .", "noexec"),
    ("mount -o remount,size=64k .", "No space left"),
    ("mkdir -m 700 farstack-0 && chown guest farstack-0", "another user"),
    ("mkdir -m 777 farstack-0", "open to others"),
    ("mkdir -m 700 other && ln -s other farstack-0", "is a link"),
])
def test_an_unfit_folder_is_refused(farstack, ssh, board, preparation, cause):
    board.run(f"mkdir -p /unfit && mount -t tmpfs none /unfit && cd /unfit && {preparation}")
    try:
        message = refusal(farstack, "--device", ssh.url(), "--agent-dir", "/unfit")
        assert cause in message and "--agent-dir" in message
        assert not board.run("find /unfit -type f").output
    finally:
        board.run("umount -l /unfit")


def test_sudo_starts_the_agent_as_root_past_a_planted_folder(farstack, ssh, board):
    board.run("mkdir -m 777 /tmp/farstack-2001")
    recording = farstack.record(
        ["sh", "-c", "id -u; pwd"], "--device", ssh.url("admin"), "--sudo", "--user", "guest"
    )
    assert recording.stdout == "2000\n/home/admin\n"
    assert not board.run("ls /tmp/farstack-2001").output


def test_a_sudo_that_wants_a_password_is_explained(farstack, ssh):
    message = refusal(farstack, "--device", ssh.url("guest"), "--sudo")
    assert "a password is required" in message and "NOPASSWD" in message


def test_a_refused_login_is_explained(farstack, ssh):
    run = OnTerminal(farstack, "--device", ssh.url("nobody"), "--", NOTHING)
    wait_until(lambda: run.type("wrong\n") or run.process.poll() is not None, "ssh gives up")
    recording = run.finish()
    assert recording.status == 125
    assert "Permission denied" in recording.stderr and "give ssh a key" in recording.stderr


def test_a_password_is_asked_once_and_not_again_after_a_cut(farstack, ssh):
    run = OnTerminal(farstack, "--device", ssh.url("typist"), "--", *HELD)
    with open_to_users(ssh.board):
        run.expect("password:").type(PASSWORD + "\n")
        run.expect("begun")
    kill_tools(farstack, "ssh")
    recording = run.finish()
    # The agent would otherwise wait a minute for its host.
    ssh.board.run(f"kill {on_board(ssh.board, '[-]-once').split()[0]}")
    assert recording.stderr.count("password:") == 1
    assert recording.status == 125 and "without a password" in recording.stderr


def test_ctrl_c_at_the_password_leaves_nothing(farstack, ssh):
    run = OnTerminal(farstack, "--device", ssh.url("typist"), "--", NOTHING)
    run.expect("password:").type("\x03")
    assert run.finish().status != 0


@pytest.mark.parametrize("route", ["jump", "strict"])
def test_a_killed_tunnel_is_made_again(farstack, ssh, board, route):
    def listeners():
        return set(board.run("netstat -ltn | awk '{print $4}'").output.split())

    before = listeners()
    run = hold(farstack, "ssh://behind-jump" if route == "jump" else ssh.url(port=ssh.strict_port))
    assert bool(on_board(board, "[-]-relay")) == (route == "strict")
    assert [address.split(":")[0] for address in listeners() - before] == ["127.0.0.1"]
    kill_tools(farstack, "ssh")
    board.run("touch /run/go")
    recording = run.finish()
    assert recording.status == 7 and "ended" in recording.stdout
    assert recording.info["reconnects"] == 1 and recording.info["lost"] == 0


def test_a_login_that_hangs_is_replaced(farstack, ssh, board):
    run = hold(farstack, ssh.url(), "--reconnect-for", "120")
    [login] = [pid for pid, words in processes(farstack).items() if "-oControlMaster=yes" in words]
    os.kill(login, signal.SIGSTOP)
    board.run("touch /run/go")
    recording = run.finish()
    assert recording.status == 7 and recording.info["reconnects"] == 1


def test_ctrl_c_ends_the_recording_and_not_the_tunnel(farstack, ssh):
    run = hold(farstack, "ssh://behind-jump")
    run.type("\x03")
    recording = run.finish()
    assert recording.status == 128 + signal.SIGINT, recording.stderr
    assert recording.info["reconnects"] == 0 and recording.info["samples"] > 0


def test_a_killed_host_takes_its_agent_along(farstack, ssh, board):
    run = hold(farstack, ssh.url("admin"), "--sudo", "--reconnect-for", "3600")
    assert on_board(board)
    run.process.kill()
    assert run.finish().status == -signal.SIGKILL


@contextlib.contextmanager
def open_to_users(board):
    setting = "/proc/sys/kernel/perf_event_paranoid"
    before = board.run(f"cat {setting}; echo 1 >{setting}").output.strip()
    try:
        yield
    finally:
        board.run(f"echo {before} >{setting}")
