"""The command line's help, and its answers to bad options."""

import re

import pytest


def test_every_listed_command_has_help_with_an_example(farstack):
    commands = re.findall(r"^  (\w+) ", farstack.run("--help").stdout, re.MULTILINE)
    assert {"report", "export", "info"} <= set(commands)
    for command in commands:
        text = farstack.run(command, "--help").stdout
        assert text.startswith(f"Usage: farstack {command} ")
        assert f"farstack {command}" in text.partition("Examples:")[2]
        assert farstack.run("help", command).stdout == text


def test_the_version_is_printed(farstack):
    assert re.fullmatch(r"farstack \d+\.\d+\.\d+\n", farstack.run("--version").stdout)


@pytest.mark.parametrize("words, message", [
    ("rapport", "unknown command 'rapport'"),
    ("report --colour", "unknown option '--colour'"),
    ("report -Z", "unknown option '-Z'"),
    ("report --call", "ambiguous option '--call'"),
    ("report --limit", "--limit needs a value"),
    ("report --json=yes", "--json takes no value"),
    ("report --limit -1", "bad --limit '-1': expected a whole number"),
    ("report --limit 10x", "bad --limit '10x'"),
    ("report --limit 18446744073709551616", "expected a whole number"),
    ("report --threshold 100.1", "from 0 to 100"),
    ("report --threshold nan", "from 0 to 100"),
    ("report --time 3", "expected FROM,TO"),
    ("report --time 1e3,", "expected seconds"),
    ("report --time 2,1.5", "FROM must come before TO"),
    ("report --process=", "it is empty"),
    ("report --sort dso", "there is no key 'dso'"),
    ("report --callers --callees", "one tree"),
    ("report --callers main --sort thread", "a tree cannot be sorted by thread"),
    ("report --unwinder gdb", "expected farstack or libunwind"),
    ("report --callers absent.fstk", "absent.fstk: No such file"),
    ("report --callers main", "profile.fstk: No such file"),
    ("info a.fstk b.fstk", "unexpected argument 'b.fstk'"),
    ("info \033[2J", r"\x1b[2J"),
    ("export", "--format is missing"),
    ("export --format gif", "choose from folded, perf-script"),
    ("export --format folded --weight time", "expected samples or period"),
])
def test_a_mistake_gets_one_message_and_status_2(farstack, words, message):
    result = farstack.run(*words.split(), check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert re.fullmatch(r"farstack: .*\n", result.stderr)
    assert message in result.stderr


def test_an_export_does_not_replace_its_own_input(farstack):
    capture = farstack.folder / "profile.fstk"
    capture.write_text("precious")
    result = farstack.run("export", "--format", "folded", "-o", capture, check=False)
    assert "it is the input" in result.stderr
    assert capture.read_text() == "precious"
