#!/usr/bin/python3
"""A stand-in for hdc, which reaches its one device with adb.

It has the habits of hdc's source: `shell` passes no input and mixes errors into its output,
failures are lines on standard output, and the exit status is always 0.
"""

import os
import subprocess
import sys

TARGETS = os.environ["HDC_STAND_IN_TARGETS"].split()


def adb(target: str, *words: str, quiet: bool = True) -> bool:
    return not subprocess.call(
        ["adb", "-s", target, *words], stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT,
        stdout=subprocess.DEVNULL if quiet else None,
    )


def main(words: list[str]) -> None:
    match words:
        case ["list", "targets"]:
            print("\r\n".join(TARGETS) or "[Empty]")
        case ["-t", target, *_] if target not in TARGETS:
            print("[Fail]Not match target founded, check connect-key please")
        case ["-t", target, "shell", command]:
            adb(target, "shell", f"exec </dev/null 2>&1; {command}", quiet=False)
        case ["-t", target, "file", "send", local, remote]:
            sent = adb(target, "push", local, remote)
            print("FileTransfer finish" if sent else "[Fail]Error opening file")
        case ["-t", target, "fport", "rm", local, _]:
            adb(target, "forward", "--remove", local)
        case ["-t", target, "fport", local, remote] if local != "tcp:0":
            made = adb(target, "forward", "--no-rebind", local, remote)
            print("Forwardport result:OK" if made else "[Fail]TCP Port listen failed")
        case _:
            print("Unknown operation command...")


if __name__ == "__main__":
    main(sys.argv[1:])
