"""Each limit in docs/reference/limits.md gives a clear refusal, with capped memory and CPU time."""

import contextlib
import json
import socket
import struct
import subprocess

import pytest

from support import captures
from support.faults import CAPPED, cap, pinned_capture, play_to_host, run_under, start_host
from support.scripted_agent import ScriptedAgent, pinned_script
from support.waiting import wait_until
from support.wire import FRAME, VERSION, Peer, frame, pack

MESSAGE_LIMIT = 8 << 20
BOMB = captures.zeros_compressed(16 << 30)
HELLO = {"type": "hello", "version": VERSION}
STARTED = {"type": "started", "events": [{"name": "e"}]}
FINISHED = {"type": "finished"}


def nested(depth):
    return b"\x82\xa4type\xa4time\xa1x" + b"\x91" * (depth - 1) + b"\0"


BREACHES = {
    "size": (FRAME.pack(MESSAGE_LIMIT + 1, 0), "the limit is 8388608"),
    "largest-size": (FRAME.pack(2**32 - 1, 0), "the limit is 8388608"),
    "nesting": (frame(nested(33)), "more than 32 deep"),
    "deep-nesting": (frame(nested(500000)), "more than 32 deep"),
    "values": (frame(pack({"type": "time", "x": [0] * 2**20})), "more than 1048576 values"),
    "claimed-values": (frame(b"\x81\xa1x\xdd\xff\xff\xff\xff"), "a message"),
}


@pytest.fixture
def agent(bench):
    started = bench.agent()
    cap(started.pid)
    return started


def assert_still_serves(bench, agent):
    recording = bench.farstack.record("echo served", "--device", agent.url, "--key-file", bench.key)
    assert recording.stdout == "served\n"


def test_a_message_just_within_the_limits_is_answered(bench, agent):
    largest = pack({"type": "time", "x": bytes(MESSAGE_LIMIT - 18)})
    assert len(largest) == MESSAGE_LIMIT
    with Peer.connect(agent.port, bench.key) as peer:
        for body in (largest, nested(32), pack({"type": "time", "x": [0] * (2**20 - 5)})):
            peer.write(frame(body))
            assert peer.expect("time")["time"]


@pytest.mark.parametrize("name", BREACHES)
def test_the_agent_hangs_up_on_a_message_past_a_limit(name, bench, agent):
    data, message = BREACHES[name]
    with Peer.connect(agent.port, bench.key) as peer, pytest.raises(ConnectionError):
        peer.write(data)
        peer.expect("time")
    wait_until(lambda: message in agent.stderr)
    with Peer.connect(agent.port, bench.key) as peer:
        peer.expect("hello")


@pytest.mark.parametrize("name", BREACHES)
def test_the_host_ends_at_a_message_past_a_limit_and_does_not_ask_for_it_again(name, bench):
    data, message = BREACHES[name]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = start_host(bench, CAPPED, listener)
        with Peer.accept(listener, bench.key) as peer:
            peer.send(HELLO)
            peer.send(STARTED)
            peer.write(data)
            assert host.wait() == 2
    assert message in host.stderr and "reconnecting" not in host.stderr
    assert "what had arrived is in profile.fstk" in host.stderr


def test_a_host_that_asks_and_never_reads_is_dropped(bench, agent):
    with Peer.connect(agent.port, bench.key) as peer, pytest.raises(ConnectionError):
        for _ in range(10000):
            peer.write(frame(pack({"type": "time"})) * 1000)
    wait_until(lambda: "does not read what it asks for" in agent.stderr)
    assert_still_serves(bench, agent)


def test_the_65th_host_is_told_to_wait(bench, agent):
    with contextlib.ExitStack() as stack:
        peers = []
        for _ in range(64):
            peers.append(stack.enter_context(Peer.connect(agent.port, bench.key)))
            peers[-1].expect("hello")
            for peer in peers:
                peer.write(frame(b""))
        with Peer.connect(agent.port, bench.key) as last:
            assert "already has 64 hosts" in last.expect("error")["message"]
        for peer in peers:
            peer.send({"type": "bye"})
    assert_still_serves(bench, agent)


def test_the_9th_recording_is_told_to_wait(bench, agent):
    start = {"type": "start", "version": VERSION, "pids": [agent.pid], "events": ["task-clock"],
             "count_only": True, "patience": 1000 * 10**9}
    for number in range(9):
        with Peer.connect(agent.port, bench.key) as peer:
            peer.send(start)
            answer = peer.expect("started" if number < 8 else "error")
    assert "already has 8 recordings" in answer["message"]


def test_strangers_beyond_the_limit_make_way_and_hold_nothing(bench):
    key = bench.keygen("board")
    server = bench.serve("--once", "--", "true")
    cap(server.pid)
    strangers = [bench.enter_context(socket.create_connection(("127.0.0.1", server.port), 90))
                 for _ in range(300)]
    assert all(stranger.recv(1) == b"" for stranger in strangers[:300 - 257])
    bench.dial(server.port, key)
    assert server.wait() == 0
    assert len(server.events("refused")) <= 257, "they were let go only when their time was up"


@pytest.mark.parametrize("piece, reason", [
    ({"size": (4 << 30) + 1, "data": captures.compress(bytes(65536))}, "larger than 4 GiB"),
    ({"size": 1 << 30, "data": BOMB}, "damaged piece"),
], ids=["size", "piece"])
def test_a_file_past_the_limit_is_not_fetched(piece, reason, bench):
    host = play_to_host(bench, CAPPED, ScriptedAgent(pinned_script(), bench.key, piece=piece))
    assert host.wait() == 0
    assert reason in json.dumps(bench.capture().info)


def open_capped(farstack, data, *options):
    (farstack.folder / "profile.fstk").write_bytes(data)
    return run_under(farstack, CAPPED, "info", "--json", *options)


def of_records(pieces):
    return captures.capture(HELLO, STARTED, *captures.segment(pieces), FINISHED)


def in_pieces(records):
    return (b"".join(records[start:start + 100000]) for start in range(0, len(records), 100000))


@pytest.mark.parametrize("data, warning", [
    (captures.capture({"type": "chunk", "samples": 5, "data": BOMB}), "damaged"),
    (captures.capture({"type": "chunk", "data": BOMB[:5] + b"\xa8" + BOMB[6:]}), "damaged"),
    (captures.capture({"type": "image", "path": "/bomb", "zstd": BOMB}), "grows past 128 MiB"),
    (captures.header() + captures.block(captures.FACT, nested(500000)), "damaged"),
    (captures.header() + captures.block_header(captures.FACT, 2**32 - 1), "damaged"),
    (captures.header() + captures.block_header(captures.FACT, 2000 << 20), "cut short"),
    (captures.header() + captures.profile_block({"type": "profile", "version": 1, "strings": BOMB}),
     "its strings cannot be read"),
], ids=["chunk", "window", "bundle", "nesting", "block", "claimed-block", "profile"])
def test_a_part_of_a_capture_past_a_limit_is_passed_over(data, warning, farstack):
    result = open_capped(farstack, data)
    assert result.returncode == 0 and warning in result.stderr


def test_a_compressed_symbol_file_past_the_limit_is_refused(farstack):
    (farstack.folder / "bomb.ko.zst").write_bytes(BOMB)
    result = run_under(farstack, CAPPED, "symbols", "add", "bomb.ko.zst")
    assert "bomb.ko.zst: its compressed data grows past 128 MiB" in result.stderr


@pytest.mark.parametrize("sizes", [[16 << 30], [100 << 20] * 20], ids=["one", "together"])
def test_compressed_sections_past_the_limit_are_refused(sizes, farstack):
    stream = captures.without_profile(pinned_capture().read_bytes())
    messages = [block.message for block in captures.blocks(stream)]
    [program] = [message for message in messages if message.get("path") == "/tmp/pinned"]
    path = farstack.folder / "pinned"
    path.write_bytes(captures.decompress(program["zstd"]))
    (farstack.folder / "part").write_bytes(struct.pack("<IIQQ", 2, 0, sizes[0], 1)
                                           + captures.zeros_compressed(sizes[0]))
    subprocess.run(["llvm-objcopy", *(f"--add-section=.bomb{n}=part" for n in range(len(sizes))),
                    path], cwd=farstack.folder, check=True)
    image = bytearray(path.read_bytes())
    (table,), (count,) = struct.unpack_from("<Q", image, 40), struct.unpack_from("<H", image, 60)
    for header in range(table + 64 * (count - len(sizes)), table + 64 * count, 64):
        struct.pack_into("<Q", image, header + 8, 0x800)  # SHF_COMPRESSED
    messages[messages.index(program)] = {**program, "zstd": captures.compress(bytes(image))}
    result = open_capped(farstack, captures.capture(*messages))
    assert result.returncode == 0 and "grows past 128 MiB" in result.stderr


def test_a_process_with_too_many_mappings_is_named_and_the_rest_goes_on(farstack):
    records = [captures.code_record(7, page << 13) for page in range(2**17 + 1)]
    assert "mappings" not in open_capped(farstack, of_records(in_pieces(records[:-1]))).stderr
    result = open_capped(farstack, of_records(in_pieces(records)))
    assert result.returncode == 0 and "process 7 has more than 131072 mappings" in result.stderr


@pytest.mark.parametrize("exits", [False, True], ids=["living", "exited"])
def test_only_living_processes_count_towards_the_limit_on_mappings(exits, farstack):
    records = [captures.code_record(1, page << 13) for page in range(64)]
    for pid in range(2, 140000):
        records.append(captures.fork_record(pid, pid, 1))
        records.append(captures.record(captures.EXIT, pid, pid) if exits else b"")
    result = open_capped(farstack, of_records(in_pieces(records)))
    assert result.returncode == (0 if exits else 2)
    assert exits or "more than 8388608 mappings of code at once" in result.stderr


def test_forks_share_the_mappings_that_they_inherit(farstack):
    records = [captures.code_record(1, page << 13) for page in range(100000, 0, -1)]
    for pid in range(2, 30000):
        records += [captures.fork_record(pid, pid, 1), captures.code_record(pid, pid << 13)]
    result = open_capped(farstack, of_records(in_pieces(records)))
    assert result.returncode == 0 and "mappings" not in result.stderr


def test_too_many_threads_at_once_are_refused(farstack):
    def forks(high):
        """The records differ only in the low bytes of the tid, and each is three bytes long."""
        model = captures.fork_record(1, high << 14, 1)
        return b"".join(model.replace(b"\x80\x80", low) for low in lows)

    lows = [bytes((0x80 | number & 0x7f, 0x80 | number >> 7)) for number in range(1 << 14)]
    result = open_capped(farstack, of_records(map(forks, range(1, 67))))
    assert result.returncode == 2 and "more than 1048576 threads at once" in result.stderr
