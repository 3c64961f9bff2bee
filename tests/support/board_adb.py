#!/usr/bin/python3
"""A stand-in for adb, whose one device is the board. It takes only the calls that farstack makes.

Its messages are those of adb's source. $ADB_STAND_IN is a folder that holds `devices`, with a line
of "SERIAL STATE" for each, and `carrier`, the JSON words of an ssh command that is logged in.
Each forward is a file in its folder `forwards`.
"""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

STATE = Path(os.environ["ADB_STAND_IN"])
CARRIER = json.loads((STATE / "carrier").read_text())
FAULTS = {
    "offline": "device offline",
    "unauthorized": "device unauthorized.\nThis adb server's $ADB_VENDOR_KEYS is not set\n"
    "Try 'adb kill-server' if that seems wrong.\n"
    "Otherwise check for a confirmation dialog on your device.",
}


def choose_device(serial: str) -> str:
    devices = dict(line.split() for line in (STATE / "devices").read_text().splitlines())
    if serial and serial not in devices:
        sys.exit(f"adb: device '{serial}' not found")
    if not devices:
        sys.exit("adb: no devices/emulators found")
    if not serial and len(devices) > 1:
        sys.exit("adb: more than one device/emulator")
    serial = serial or next(iter(devices))
    if devices[serial] in FAULTS:
        sys.exit(f"adb: {FAULTS[devices[serial]]}")
    return serial


def forward(local: str, remote: str) -> None:
    if local == "tcp:0":
        with socket.create_server(("127.0.0.1", 0)) as listener:
            local = f"tcp:{listener.getsockname()[1]}"
        print(local.removeprefix("tcp:"))
    if (STATE / "forwards" / local).exists():
        sys.exit("adb: error: cannot rebind existing socket")
    ends = f"127.0.0.1:{local.removeprefix('tcp:')}:127.0.0.1:{remote.removeprefix('tcp:')}"
    # A login of its own, so that its connections end with it. It speaks once it listens.
    carrier = subprocess.Popen(
        [*CARRIER, "-Snone", "-N", "-L", ends, "-oPermitLocalCommand=yes", "-oLocalCommand=echo"],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True,
    )
    assert carrier.stdout and carrier.stdout.readline()
    (STATE / "forwards" / local).write_text(str(carrier.pid))


def remove(local: str) -> None:
    entry = STATE / "forwards" / local
    if not entry.exists():
        sys.exit(f"adb: error: listener '{local}' not found")
    os.kill(int(entry.read_text()), signal.SIGKILL)
    entry.unlink()


def main(words: list[str]) -> None:
    named = words[0] == "-s"
    serial = choose_device(words[1] if named else "")
    match words[2 * named:]:
        case ["get-serialno"]:
            print(serial)
        case ["shell", "-T", *command]:
            os.execv(CARRIER[0], [*CARRIER, "PATH=/system/bin:/bin:/busybox;", *command])
        case ["forward", "--remove", local]:
            remove(local)
        case ["forward", local, remote] | ["forward", "--no-rebind", local, remote]:
            forward(local, remote)
        case _:
            sys.exit(f"adb: the stand-in does not know {words}")


if __name__ == "__main__":
    main(sys.argv[1:])
