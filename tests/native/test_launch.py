"""How a command is started, and what goes wrong before any device is reached."""

import os
import shutil

import pytest

from support.farstack import BIN

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def test_env_adds_and_replaces_variables(farstack):
    farstack.environment.update(KEPT="old", CHANGED="old")
    options = ("--env", "CHANGED=first", "--env", "CHANGED=a b=c", "--env", "EMPTY=")
    lines = farstack.record("env", *options).stdout.splitlines()
    assert sorted(line for line in lines if line.startswith(("KEPT=", "CHANGED=", "EMPTY="))) == [
        "CHANGED=a b=c", "EMPTY=", "KEPT=old",
    ]


def test_the_command_is_found_by_its_own_path_and_folder(farstack, tmp_path):
    folder = tmp_path.resolve() / "else where"
    write_script(folder / "hello", "pwd")
    assert farstack.record("hello", "--env", f"PATH={folder}", "--cwd", "/").stdout == "/\n"
    assert farstack.record("./hello", "--cwd", folder).stdout == f"{folder}\n"


@as_root
@pytest.mark.parametrize("user, ids", [("54321", "54321 54321"), ("54321:77", "54321 77")])
def test_user_drops_every_id_and_is_still_sampled(farstack, user, ids):
    script = "echo $(id -u) $(id -G); i=0; while [ $((i += 1)) -lt 50000 ]; do :; done"
    recording = farstack.record(["sh", "-c", script], "--user", user, "--cwd", "/")
    assert recording.stdout == f"{ids}\n" and recording.info["samples"] > 0


@pytest.mark.parametrize("option, value, message", [
    ("--cwd", "/no/such/folder", "cannot run true in /no/such/folder: No such file"),
    ("--user", "no-such-user", 'there is no user "no-such-user"'),
    ("--user", "4294967295", 'there is no user "4294967295"'),
    ("--user", "0:no-such-group", 'there is no group "no-such-group"'),
    ("--device", "ssh://", "write ssh://[USER@]HOST[:PORT]"),
    ("--device", "ssh://-V", "write ssh://[USER@]HOST[:PORT]"),
    ("--device", "ssh://127.0.0.1:port", "write ssh://[USER@]HOST[:PORT]"),
])
def test_a_bad_setting_is_status_125(farstack, option, value, message):
    recording = farstack.record("true", option, value, check=False)
    assert recording.status == 125 and message in recording.stderr


@pytest.mark.parametrize("tool", ["ssh", "adb"])
def test_a_missing_tool_is_named(farstack, tmp_path, tool):
    farstack.environment["PATH"] = str(tmp_path)
    recording = farstack.record("true", "--device", f"{tool}://127.0.0.1", check=False)
    assert recording.status == 125
    assert f"there is no {tool} on the PATH; install" in recording.stderr


@pytest.fixture
def shell_as_ssh(farstack, tmp_path):
    """An ssh that runs its command here, after a greeting, and forwards nothing."""
    write_script(tmp_path / "bin/ssh", """
        case " $* " in *" -W"*) exit 255 ;; esac
        for command; do :; done
        case $command in *--relay*) ;; *) printf 'Welcome\\nno newline' ;; esac
        exec sh -c "$command" """)
    farstack.environment["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
    return ("--device", "ssh://127.0.0.1", "--agent-dir", tmp_path)


def test_a_device_like_this_machine_gets_its_agent_despite_a_greeting(farstack, shell_as_ssh):
    assert farstack.record("echo hello", *shell_as_ssh).stdout == "hello\n"


def test_an_unknown_architecture_is_named(farstack, shell_as_ssh, tmp_path):
    write_script(tmp_path / "bin/uname", "echo riscv64")
    recording = farstack.record("true", *shell_as_ssh, check=False)
    assert recording.status == 125 and 'its architecture is "riscv64"' in recording.stderr


@pytest.fixture
def sudo_script(farstack, tmp_path):
    """Where to write a stand-in for sudo."""
    farstack.environment["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
    return tmp_path / "bin/sudo"


def test_a_local_sudo_need_pass_on_only_the_standard_streams(farstack, sudo_script):
    write_script(sudo_script, f"""exec {shutil.which("python3")} -c '
import subprocess, sys
print("by sudo:", sys.argv[2], flush=True)
sys.exit(subprocess.call(sys.argv[2:], close_fds=True))' "$@" """)
    recording = farstack.record("sh -c 'echo hello; exit 3'", "--sudo", check=False)
    assert recording.stdout == f"by sudo: {BIN.resolve()}/farstack-agent\nhello\n"
    assert recording.status == 3


def test_a_local_sudo_that_refuses_is_explained(farstack, sudo_script):
    write_script(sudo_script, "exit 1")
    recording = farstack.record("true", "--sudo", check=False)
    assert recording.status == 125 and "cannot become root" in recording.stderr
