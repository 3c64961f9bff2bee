"""What is made from the tables of commands and options: help, man pages and completion."""

import re
import shutil
import subprocess

import pytest

from support.farstack import BIN, Farstack
from support.terminal import on_terminal

OPTION = r"^ +(?:-\w, )?(--[a-z-]+)"


@pytest.fixture(scope="module")
def farstack(tmp_path_factory):
    return Farstack(tmp_path_factory.mktemp("help"))


@pytest.fixture(scope="module")
def helps(farstack):
    commands = re.findall(r"^  (\w+) ", farstack.run("--help").stdout, re.MULTILINE)
    return {command: farstack.run(command, "--help").stdout for command in commands}


def test_each_command_has_a_clean_man_page_with_all_of_its_help(farstack, helps):
    farstack.run("help", "--man", "man")
    agent = subprocess.check_output([BIN / "farstack-agent", "--help"], text=True)
    texts = {"farstack": "", "farstack-agent": agent}
    texts.update({f"farstack-{command}": text for command, text in helps.items()})
    assert {page.stem for page in (farstack.folder / "man").iterdir()} == set(texts)
    for name, text in texts.items():
        page = subprocess.run(
            ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", farstack.folder / f"man/{name}.1"],
            capture_output=True, text=True, check=True)
        assert page.stderr == ""
        assert set(re.findall(OPTION, page.stdout, re.M)) >= set(re.findall(OPTION, text, re.M))
        examples = re.split(r"Examples?:", text)[1:]
        assert "".join("".join(examples).split()) in "".join(page.stdout.split())
    whatis = subprocess.check_output(["lexgrog", farstack.folder / "man/farstack-top.1"], text=True)
    assert "farstack-top - watch" in whatis


def test_each_command_completes_all_of_its_options(farstack, helps):
    for command, text in helps.items():
        offered = farstack.run("completion", "words", command, "--").stdout
        listed = re.findall(r"^  (?:-\w, |    )(--[a-z-]+)", text, re.M)
        assert sorted(re.findall(r"^\S+", offered, re.M)) == sorted([*listed, "--help"])


COMPLETIONS = [
    ("farstack anno", "farstack annotate"),
    ("farstack help keyg", "farstack help keygen"),
    ("farstack report --chil", "farstack report --children"),
    ("farstack report --sort file,fu", "farstack report --sort file,function"),
    ("farstack export --format fold", "farstack export --format folded"),
    ("farstack export --format=fold", "farstack export --format=folded"),
    ("farstack top --device a", "farstack top --device adb://"),
    ("farstack top --device ssh://b:22 --sud", "farstack top --device ssh://b:22 --sudo"),
    ("farstack symbols pru", "farstack symbols prune"),
    ("farstack report my", r"farstack report my\ run.fstk"),
    ("farstack report --sysroot roo", "farstack report --sysroot rootfs/"),
    ("farstack report --symbols=rootf", "farstack report --symbols=rootfs/"),
    ("farstack record -F 99 -- farstack-age", "farstack record -F 99 -- farstack-agent"),
]
SHELLS = {
    "bash": (["bash", "--norc"], "source <(farstack completion bash)"),
    "bash-completion": (["bash", "--norc"], "source /usr/share/bash-completion/bash_completion; "
                                            "source <(farstack completion bash)"),
    "zsh": (["zsh", "-f"], "bindkey -e; autoload -U compinit; compinit -D -u; "
                           "source <(farstack completion zsh)"),
    "zsh-autoload": (["zsh", "-f"], "bindkey -e; farstack completion zsh >bin/_farstack; "
                                    "fpath+=($PWD/bin); autoload -U compinit; compinit -D -u"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(farstack, tmp_path, shell):
    for folder in "bin", "rootfs":
        (tmp_path / folder).mkdir()
    for name in "farstack", "farstack-agent":
        (tmp_path / "bin" / name).symlink_to(BIN / name)
    (tmp_path / "my run.fstk").touch()
    (tmp_path / "room.txt").touch()
    command, setup = SHELLS[shell]
    environment = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "HOME": str(tmp_path), "PS1": "ready> "}
    with on_terminal([shutil.which(command[0]), *command[1:]], tmp_path, environment) as terminal:
        def wait_for_line(text):
            terminal.wait_until(lambda: terminal.lines[terminal.screen.cursor.y] == text)

        terminal.type(f"{setup}; PS1='set> '\n")
        for typed, expected in COMPLETIONS:
            wait_for_line("set>")
            terminal.type(f"{typed}\t")
            wait_for_line(f"set> {expected}")
            terminal.type("\x15")


@pytest.mark.parametrize("words, suggestion", [
    ("reprot", "did you mean 'report'?"),
    ("anotate", "did you mean 'annotate'?"),
    ("help rec", "did you mean 'record'?"),
    ("--verison", "did you mean '--version'?"),
    ("xyzzy", "'farstack --help' lists the commands"),
    ("report --chidlren", "did you mean --children?"),
    ("report --inline", "did you mean --no-inline?"),
    ("report --calle=x", "did you mean --callers or --callees?"),
    ("report --xyzzy", "see 'farstack report --help'"),
])
def test_a_mistyped_word_gets_a_suggestion(farstack, words, suggestion):
    result = farstack.run(*words.split(), check=False)
    assert result.returncode == 2
    assert result.stderr.endswith(f"{suggestion}\n")


@pytest.mark.parametrize("columns", [44, 70])
def test_help_fits_the_terminal_and_keeps_its_words(farstack, helps, columns):
    with on_terminal(["env", "NO_COLOR=1", BIN / "farstack", "record", "--help"], farstack.folder,
                     farstack.environment, columns) as terminal:
        assert terminal.finish() == 0
    text = terminal.output.decode()
    assert max(map(len, text.partition("Examples:")[0].splitlines())) <= columns
    assert text.split() == helps["record"].split()
