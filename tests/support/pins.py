"""What a release leaves behind to hold later ones to its promises. See docs/compatibility.md."""

import contextlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, NamedTuple, TypeVar

from support.captures import decompress
from support.conversation import Line, RecordedAgent
from support.farstack import BIN, ROOT, Farstack, Word
from support.lab import Bench, Process
from support.waiting import wait_until
from support.wire import unpack

T = TypeVar("T")

CAPTURES = ROOT / "tests/captures"
PINS = ROOT / "tests/pins"
# Of tests/programs/pinned/pinned.c, for whichever machine it is built.
BUILD_ID = b"the pinned program 1".hex()


class Scene(NamedTuple):
    """One run of farstack against an agent."""

    arguments: list[str]
    lines: list[Line]
    status: int
    result: Any  # its JSON, or else its standard error


def load_scenes(path: Path) -> dict[str, Scene]:
    return {name: Scene(arguments, [Line(*line) for line in lines], status, result)
            for name, (arguments, lines, status, result)
            in unpack(decompress(path.read_bytes())).items()}


def run_host(bench: Bench, arguments: list[str],
             other_end: Callable[[socket.socket], T]) -> tuple[T, int, Any]:
    """Runs farstack against what answers on a listener. Returns that, the status and result."""
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        url = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        outcome = pool.submit(other_end, listener)
        host: Process = bench.start(Process, BIN / "farstack", arguments[0], "--device", url,
                                    "--key-file", bench.key, *arguments[1:])
        with contextlib.ExitStack() as stack:
            stack.callback(host.kill)
            if "--control" in arguments:
                bench.control("wait")
                bench.control("mark", "begin")
                wait_until(lambda: host.stderr.count("done\n") == 2)
                for action in ("pause", "resume", "stop"):
                    bench.control(action)
            status = host.wait()
    return outcome.result(), status, json.loads(host.stdout) if host.stdout else host.stderr


def replay_to_host(bench: Bench, scene: Scene) -> Scene:
    """Today's host against the recorded agent. The lines of the result are the host's."""
    with RecordedAgent(scene.lines, bench.key) as agent:
        _, status, result = run_host(bench, scene.arguments, agent.play)
    return Scene(scene.arguments, agent.heard, status, result)


def folded(farstack: Farstack, path: Word, pin: str) -> str:
    """What the pin of that name holds in its .folded file."""
    options = ["--state", "wall", "--weight", "period"] if pin.endswith("off-cpu") else []
    return farstack.run("export", path, "--format", "folded", *options).stdout


def resolved(pin: str) -> str:
    """What its stream gives today: the stored stacks, unless a later release has bettered them."""
    better = CAPTURES / f"{pin}.resolved"
    return (better if better.exists() else better.with_suffix(".folded")).read_text()


def shape_of(value: Any, path: str = "") -> set[str]:
    """Each key's path, with the kind of its value."""
    if isinstance(value, dict):
        return set().union(*(shape_of(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        return set().union(*(shape_of(item, f"{path}[]") for item in value))
    kinds = {bool: "boolean", int: "number", float: "number", str: "string", bytes: "bytes"}
    return set() if value is None else {f"{path}: {kinds[type(value)]}"}


def holds(value: Any, pinned: Any) -> bool:
    """Whether they are equal, but for keys that have been added."""
    if isinstance(pinned, dict):
        return all(key in value and holds(value[key], item) for key, item in pinned.items())
    if isinstance(pinned, list):
        return len(value) == len(pinned) and all(map(holds, value, pinned))
    return bool(value == pinned)
