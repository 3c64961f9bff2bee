"""The manual against the product: its links, its commands and the messages that it quotes."""

import re
import subprocess

from support.farstack import BIN, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
OPTION = re.compile(r"(?<![\w-])(--[a-z][a-z-]*|-[A-Za-z])(?![\w-])")
# A call ends where the profiled command, another command or a comment begins.
CALL = re.compile(r"(?<![\w-])farstack(-agent)?(?:-arm64)? +(.*?)(?= -- | \| (?!-)|[&;#>]|$)", re.M)


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\((?!\w+://)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def calls(page):
    """The program and command, and the options, of each call that the page shows."""
    code = [*BLOCK.findall(page.read_text()), *re.findall(r"`([^`]+)`", prose(page))]
    for text in code:
        for agent, rest in CALL.findall(text.replace("\\\n", " ")):
            command = [] if agent else re.findall(r"^[a-z]+\b", rest)
            if agent or command or rest.startswith("-"):
                yield (f"farstack{agent}", *command), OPTION.findall(rest)


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {path.name}#{anchor}" for page in PAGES for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert not set(PAGES[1:]) - {path for path, _ in links(PAGES[0])}


def test_every_page_that_the_source_names_exists():
    named = {name for folder in ("agent", "host", "scripts", "shared", "tests")
             for path in (ROOT / folder).rglob("*") if path.is_file() and path.suffix != ".pyc"
             for name in re.findall(rb"\bdocs/[\w/-]+\.md", path.read_bytes())}
    assert len(named) > 5
    assert not [name for name in named if not (ROOT / name.decode()).exists()]


def test_the_architecture_lists_every_library():
    listed = re.findall(r"`([\w/*]+)`", prose(ROOT / "docs/internals/architecture.md"))
    folders = [path.parent.relative_to(ROOT) for top in ("agent", "host", "shared")
               for path in (ROOT / top).glob("*/**/CMakeLists.txt")]
    assert len(folders) > 30
    assert not [folder for folder in folders
                if str(folder) not in listed and f"{folder.parent}/*" not in listed]


def test_every_command_and_option_that_is_shown_is_in_the_help():
    shown = [(page, *call) for page in PAGES for call in calls(page)]
    offered = {}
    for program, *command in {words for _, words, _ in shown}:
        text = subprocess.check_output([BIN / program, *command, "--help"], text=True)
        offered[program, *command] = {"--help", *OPTION.findall(text.partition("Example")[0])}
    assert len(offered) > 15
    assert not [f"{page.name}: {' '.join(words)} {option}" for page, words, options in shown
                for option in options if option not in offered[words]]


def test_every_message_that_troubleshooting_quotes_is_in_the_source():
    source = "".join(path.read_text() for folder in ("agent", "host", "shared")
                     for path in (ROOT / folder).rglob("*.[ch]"))
    source = re.sub(r'"\s*\n\s*"', "", source).replace('\\"', '"')
    strings = re.findall(r'"(.*)"', source)
    page = prose(ROOT / "docs/guide/troubleshooting.md")
    cells = re.findall(r"^\| (`.*?`) \|", page, re.MULTILINE)
    messages = re.findall(r"`([^`]+)`", "".join(cells))
    patterns = [re.compile(".*".join(map(re.escape, message.split("…")))) for message in messages]
    assert len(messages) > 40
    assert not [message for message, pattern in zip(messages, patterns)
                if not any(map(pattern.search, strings))]
