"""Today's programs against what earlier releases pinned, and against later releases."""

import json

import pytest

from support import captures, interface, pins
from support.conversation import AGENT, HOST, Line, RecordedHost, output_of
from support.farstack import count, parse_folded
from support.faults import plain_script, record_script
from support.programs import build_program
from support.version_1_stream import read_samples
from support.wire import Peer

CAPTURES = sorted(pins.CAPTURES.glob("*.fstk"))
SCENES = {f"{path.name.partition('.')[0]}-{title}": scene
          for path in sorted(pins.PINS.glob("*.conversations.zst"))
          for title, scene in pins.load_scenes(path).items()}
# What an agent says wherever it runs, and as whichever user.
CERTAIN = {"hello", "started", "resumed", "time", "control", "chunk", "output", "file", "identity",
           "image", "kernel", "counts", "finished", "error"}
OF_THE_BOARD = ("hello.address_mask", "hello.sve_vector_length", "hello.model")


def vocabulary(lines, speaker, kinds=None):
    return {key for line in lines if line.speaker == speaker and line.kind in (kinds or [line.kind])
            for key in pins.shape_of(line.message, line.kind)}


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.stem)
def test_a_pinned_capture_opens_whole(path, farstack):
    expected = path.with_suffix(".folded").read_text()
    assert count(parse_folded(expected)) > 10
    assert pins.folded(farstack, path, path.stem) == expected
    assert farstack.run("info", path).stderr == ""

    # Without the stored profile, the same stacks must come from the stream and the bundled files.
    (farstack.folder / "stream.fstk").write_bytes(captures.without_profile(path.read_bytes()))
    assert pins.folded(farstack, "stream.fstk", path.stem) == pins.resolved(path.stem)


@pytest.mark.parametrize("path", sorted(pins.CAPTURES.glob("*.dump.zst")), ids=lambda p: p.name)
def test_every_record_of_a_pinned_capture_means_what_it_did(path, farstack):
    pinned = list(map(json.loads, captures.decompress(path.read_bytes()).splitlines()))
    dump = farstack.run("dump", path.with_suffix("").with_suffix(".fstk")).stdout
    for event, old in zip(map(json.loads, dump.splitlines()), pinned, strict=True):
        assert pins.holds(event, old)


@pytest.mark.parametrize("name", SCENES)
def test_todays_host_understands_the_recorded_agent_and_says_all_that_it_needs(name, bench):
    scene = SCENES[name]
    replayed = pins.replay_to_host(bench, scene)
    assert replayed.status == scene.status
    assert not vocabulary(scene.lines, HOST) - vocabulary(replayed.lines, HOST)
    if scene.arguments[0] in ("stat", "list"):
        assert pins.holds(replayed.result, scene.result)
    if "--control" in scene.arguments:
        folded = pins.folded(bench.farstack, "profile.fstk", name)
        assert folded == pins.resolved(name)
        assert replayed.result["reconnects"] == 1
        assert [marker["name"] for marker in replayed.result["markers"]] == ["begin"]


@pytest.mark.parametrize("name", [name for name in SCENES if "off-cpu" not in name])
def test_todays_agent_obeys_the_recorded_host_and_says_all_that_it_needs(name, bench, tmp_path):
    scene = SCENES[name]
    if "./pinned" in scene.arguments:
        build = build_program(tmp_path, "native", "pinned/pinned.c", "-no-pie",
                              f"-Wl,--build-id=0x{pins.BUILD_ID}")
        build_program(tmp_path, "native", "brief.c", "-Wl,--build-id=none")
        (tmp_path / "pinned").symlink_to(build.stripped / "pinned")
        (tmp_path / "pinned32").symlink_to(build.stripped / "brief")
    with RecordedHost(scene.lines, bench.key) as host:
        host.play(bench.agent("--label", "model=any").port)
    assert output_of(host.heard) == output_of(scene.lines)
    gone = vocabulary(scene.lines, AGENT, CERTAIN) - vocabulary(host.heard, AGENT)
    assert not {key for key in gone if not key.startswith(OF_THE_BOARD)}
    if "./pinned" in scene.arguments:
        assert_reads_as_in_version_1(bench.farstack, captures.capture(
            *(line.message for line in host.heard if line.kind == "chunk")))


def assert_reads_as_in_version_1(farstack, data):
    (farstack.folder / "profile.fstk").write_bytes(data)
    events = map(json.loads, farstack.run("dump").stdout.splitlines())
    samples = list(read_samples(block.message for block in captures.blocks(data)
                                if block.kind == captures.CHUNK))
    assert len(samples) > 10
    assert pins.holds([event for event in events if event["type"] == "sample"], samples)


@pytest.mark.parametrize("title", ["record", "off-cpu"])
def test_the_frozen_reader_agrees_with_the_pins_of_its_version(title, farstack):
    assert_reads_as_in_version_1(farstack, (pins.CAPTURES / f"version-1-{title}.fstk").read_bytes())


def test_no_pinned_command_option_or_json_key_has_gone(bench):
    pinned = set(interface.PIN.read_text().splitlines())
    assert len(pinned) > 500
    assert sorted(pinned - interface.describe(bench)) == []


@pytest.mark.parametrize("status, words", [
    (0, "record -- true"),
    (7, "record -- sh -c exit\t7"),
    (143, "record -- sh -c kill\t$$"),
    (0, "record --duration 0.1 -- sleep 1000"),
    (125, "record -o missing/x.fstk -- true"),
    (126, "record -- /dev/null"),
    (127, "record -- ./missing"),
    (3, "record --paused --control ctl --min-complete 1 -- true"),
    (2, "record -p 0x"),
    (7, "stat -- sh -c exit\t7"),
    (2, "report missing.fstk"),
    (2, "report --no-such-option"),
    (2, "no-such-command"),
])
def test_an_exit_status_keeps_its_meaning(status, words, farstack):
    assert farstack.run(*words.split(" "), check=False).returncode == status


def test_a_failed_gate_is_status_1(bench):
    without_files = [line for line in plain_script() if line.kind != "file"]
    assert record_script(bench, [], without_files, "--min-complete", "90")[0].wait() == 1


def newer_capture():
    return captures.header(2, b"7.1.0")


def newer_profile():
    return captures.without_profile(CAPTURES[0].read_bytes()) + captures.profile_block(
        {"type": "profile", "version": 2, "release": "7.1.0"})


@pytest.mark.parametrize("command", ["report", "resolve"])
@pytest.mark.parametrize("make", [newer_capture, newer_profile])
def test_a_newer_file_is_refused_with_the_release_that_it_takes(make, command, farstack):
    path = farstack.folder / "new.fstk"
    path.write_bytes(make())
    result = farstack.run(command, path, check=False)
    assert result.returncode == 2
    assert "version 2" in result.stderr and "use farstack 7.1.0 or later" in result.stderr
    assert path.read_bytes() == make()


def test_a_newer_agent_and_all_that_it_adds_are_welcome(bench):
    name = next(name for name in SCENES if name.endswith("record"))
    later = {"version": 2, "agent": "7.1.0", "novelty": [{"a": 1.5}]}
    lines = []
    for line in SCENES[name].lines:
        lines.append(line._replace(message={**line.message, **later}))
        if line.kind == "started":
            lines.append(Line(AGENT, 0, {"type": "novelty"}))
    pins.replay_to_host(bench, SCENES[name]._replace(lines=lines))
    folded = pins.folded(bench.farstack, "profile.fstk", name)
    assert folded == pins.resolved(name)


def test_an_agent_that_has_left_this_version_behind_is_refused_with_its_release(bench):
    hello = {"type": "hello", "version": 3, "oldest_version": 2, "agent": "7.1.0"}
    scene = pins.Scene(["record", "-a"], [Line(AGENT, 0, hello)], 0, None)
    replayed = pins.replay_to_host(bench, scene)
    assert replayed.status == 2 and "use farstack 7.1.0 or later" in replayed.result
    assert [line.kind for line in replayed.lines] == ["bye"]


@pytest.mark.parametrize("kind", ["start", "ask"])
def test_a_newer_request_is_refused_with_the_release_that_it_takes(kind, bench):
    with Peer.connect(bench.agent().port, bench.key) as agent:
        agent.send({"type": kind, "version": 2, "release": "7.1.0", "command": ["touch", "ran"]})
        assert "use farstack 7.1.0 or later" in agent.expect("error")["message"]
    assert not (bench.farstack.folder / "ran").exists()
