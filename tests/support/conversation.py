"""Records what a host and an agent say to each other, and plays either one's part again."""

import contextlib
import select
import socket
from pathlib import Path
from typing import Any, NamedTuple, Optional

from support.wire import Message, Peer, frame

AGENT, HOST, CUT = "agent", "host", "cut"
# The other side goes on only after one of these. The rest come when they will.
CUES = {"hello", "start", "started", "resume", "resumed", "control", "stop", "finished", "ask",
        "answer", "error"}


class Line(NamedTuple):
    speaker: str  # AGENT or HOST; or CUT, where the link was cut
    sequence: int
    message: Message

    @property
    def kind(self) -> str:
        return str(self.message.get("type"))


def cue_of(message: Message) -> Optional[tuple[str, int]]:
    return (message["type"], message.get("id", 0)) if message["type"] in CUES else None


def overhear(listener: socket.socket, agent_port: int, key: Path) -> list[Line]:
    """Stands between the two until one leaves. It cuts the link after the first marker."""
    lines: list[Line] = []
    while not lines or lines[-1].speaker == CUT:
        with Peer.accept(listener, key) as host, Peer.connect(agent_port, key) as agent:
            with contextlib.suppress(ConnectionError):
                relay({HOST: (host, agent), AGENT: (agent, host)}, lines)
    return lines


def relay(routes: dict[str, tuple[Peer, Peer]], lines: list[Line]) -> None:
    while True:
        for speaker, (source, target) in routes.items():
            if not source.has_pending() and not select.select([source.socket], [], [], 0.002)[0]:
                continue
            if not (received := source.receive_any()):
                target.write(frame(b""))
                continue
            target.send(received.message, received.sequence)
            lines.append(Line(speaker, *received))
            is_first = all(line.speaker != CUT for line in lines)
            if speaker == AGENT and lines[-1].kind == "control" and is_first:
                lines.append(Line(CUT, 0, {}))
                return


class Player(contextlib.ExitStack):
    """Says one side's lines, each once the live side has given the cues that came before it."""

    def __init__(self, lines: list[Line], key: Path) -> None:
        super().__init__()
        self.lines, self.key = lines, key
        self.heard: list[Line] = []
        self.cues: set[Any] = {None}
        self.peer: Peer

    def listen(self, speaker: str) -> Line:
        self.heard.append(Line(speaker, *self.peer.receive()))
        self.cues.add(cue_of(self.heard[-1].message))
        return self.heard[-1]


class RecordedAgent(Player):
    """With `in_step`, each numbered message waits for the acknowledgement of the one before."""

    sent = acknowledged = 0
    in_step = False

    def play(self, listener: socket.socket) -> None:
        self.peer = self.enter_context(Peer.accept(listener, self.key))
        for line in self.lines:
            while self.acknowledged < self.sent and (self.in_step or line.speaker == CUT):
                self.serve()
            if line.speaker == CUT:
                self.close()
                self.peer = self.enter_context(Peer.accept(listener, self.key))
            elif line.speaker == HOST:
                while cue_of(line.message) not in self.cues:
                    self.serve()
            elif line.kind not in ("time", "file") and not 0 < line.sequence <= self.sent:
                self.peer.send(line.message, line.sequence)
                self.sent = line.sequence or self.sent
        while self.serve()["type"] != "bye":
            continue
        self.close()

    def serve(self) -> Message:
        message = self.listen(HOST).message
        if message["type"] == "ack":
            self.acknowledged = message["sequence"]
        elif message["type"] == "time":
            for answer in self.said(AGENT, "time")[:1]:
                self.peer.send({**answer, "asked": message["asked"]})
        elif message["type"] == "fetch":
            for piece in self.pieces_of(message["identity"]):
                self.peer.send({**piece, "id": message["id"]})
        return message

    def said(self, speaker: str, kind: str) -> list[Message]:
        return [line.message for line in self.lines if (line.speaker, line.kind) == (speaker, kind)]

    def pieces_of(self, identity: bytes) -> list[Message]:
        ids = [fetch["id"] for fetch in self.said(HOST, "fetch") if fetch["identity"] == identity]
        return ([piece for piece in self.said(AGENT, "file") if [piece["id"]] == ids[-1:]]
                or [{"type": "file", "error": "it was not recorded"}])


def output_of(lines: list[Line], stream: int = 1) -> bytes:
    pieces = {line.sequence: line.message["data"] for line in lines
              if line.kind == "output" and line.message["stream"] == stream}
    return b"".join(pieces.values())


class RecordedHost(Player):
    received = 0

    def play(self, port: int) -> None:
        self.peer = self.enter_context(Peer.connect(port, self.key))
        for index, line in enumerate(self.lines):
            if line.speaker == CUT:
                self.close()
                self.peer = self.enter_context(Peer.connect(port, self.key))
                self.cues.discard(("hello", 0))
            elif line.speaker == AGENT:
                while (cue_of(line.message) not in self.cues
                       or len(output_of(self.heard)) < len(output_of(self.lines[:index + 1]))):
                    self.serve()
            elif line.kind == "resume":
                self.peer.send({**line.message, "sequence": self.received})
            elif line.kind == "bye":
                self.fetch_all()
                with contextlib.suppress(ConnectionError):  # after an error the agent has gone
                    self.peer.send(line.message)
            elif line.kind not in ("ack", "fetch"):
                self.peer.send(line.message)
        self.close()

    def serve(self) -> Message:
        line = self.listen(AGENT)
        assert line.kind != "error" or any(old.kind == "error" for old in self.lines), line
        if line.sequence:
            assert line.sequence == self.received + 1
            self.received = line.sequence
            ack = next(old.message for old in self.lines if old.kind == "ack")
            self.peer.send({**ack, "sequence": line.sequence})
        return line.message

    def fetch_all(self) -> None:
        """Last, since only then is the agent sure to know the files."""
        for line in self.lines:
            if line.kind == "fetch":
                self.peer.send(line.message)
                wanted = ("file", line.message["id"])
                while ((piece := self.serve())["type"], piece.get("id")) != wanted:
                    continue
