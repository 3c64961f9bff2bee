"""An agent that says what a test tells it to. By default that is what a pinned capture holds."""

import socket
from pathlib import Path
from typing import Optional

from support import captures, pins
from support.wire import VERSION, Message, Peer

UNNUMBERED = ("hello", "started", "answer")
FROM_THE_HOST = ("request", "clock", "reconnected", "profile")
PIECE_SIZE = 1 << 16


def pinned_messages() -> list[Message]:
    return [block.message for block in captures.blocks(pins.RECORD.read_bytes())]


def pinned_script() -> list[Message]:
    """All that the agent said, up to a command that exits with 0."""
    changes: dict[str, Message] = {"hello": {"version": VERSION}, "finished": {"status": 0}}
    return [{**message, **changes.get(message["type"], {})} for message in pinned_messages()
            if message["type"] not in FROM_THE_HOST and "zstd" not in message]


def pinned_files() -> dict[bytes, bytes]:
    """The bundled programs, by identity."""
    messages = pinned_messages()
    files = {each["path"]: captures.decompress(each["zstd"]) for each in messages if "zstd" in each}
    [hashed] = [each["identity"] for each in messages if each["type"] == "identity"]
    return {b"\1" + bytes.fromhex(pins.BUILD_ID): files["/tmp/pinned"],
            hashed: files["/tmp/pinned32"]}


def samples_in(script: list[Message]) -> int:
    return sum(message["samples"] for message in script if message["type"] == "chunk")


class ScriptedAgent:
    """Each numbered message waits for the acknowledgement of the one before, if `in_step`."""

    def __init__(self, script: list[Message], key: Path, in_step: bool = False,
                 piece: Optional[Message] = None) -> None:
        """`piece` overrides keys of each "file" message."""
        self.script, self.key, self.in_step, self.piece = script, key, in_step, piece or {}
        self.files = pinned_files()
        self.heard: list[Message] = []
        self.acknowledged = 0

    @property
    def acknowledged_samples(self) -> int:
        numbered = [message for message in self.script if message["type"] not in UNNUMBERED]
        return samples_in(numbered[:self.acknowledged])

    def play(self, listener: socket.socket) -> None:
        """Until the host says goodbye."""
        with Peer.accept(listener, self.key) as peer:
            sent = 0
            for message in self.script:
                while self.in_step and self.acknowledged < sent:
                    self._serve(peer)
                is_numbered = message["type"] not in UNNUMBERED
                sent += is_numbered
                peer.send(message, sent * is_numbered)
                while message["type"] == "hello" and self._serve(peer) == "time":
                    continue
            while not self.heard or self.heard[-1]["type"] != "bye":
                self._serve(peer)

    def _serve(self, peer: Peer) -> str:
        message = peer.receive().message
        self.heard.append(message)
        if message["type"] == "ack":
            self.acknowledged = message["sequence"]
        elif message["type"] == "time":
            [started] = [each for each in pinned_messages() if each["type"] == "started"]
            peer.send({**message, "time": started["time"]})
        elif message["type"] == "fetch":
            self._send_file(peer, message)
        return str(message["type"])

    def _send_file(self, peer: Peer, fetch: Message) -> None:
        data, answer = self.files.get(fetch["identity"], b""), {"type": "file", "id": fetch["id"]}
        if not data:
            peer.send({**answer, "error": "it was not recorded"})
        for start in range(0, len(data), PIECE_SIZE):
            peer.send({**answer, "size": len(data), "restart": not start,
                       "data": captures.compress(data[start:start + PIECE_SIZE]), **self.piece})
