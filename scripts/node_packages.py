#!/usr/bin/python3
"""Installs the npm packages that the linters and tests use, and prints their node_modules folder.

scripts/npm/package-lock.json fixes the versions. The folder lies in the cache of foreign.py, and
its name holds a hash of that file, so a changed lock is installed afresh.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from foreign import CACHE, cached

MANIFESTS = Path(__file__).resolve().parent / "npm"


def install(destination: Path) -> None:
    print(f"Installing npm packages into {destination}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=CACHE, prefix="partial-") as scratch:
        root = Path(scratch) / "root"
        shutil.copytree(MANIFESTS, root)
        command = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
        subprocess.run(command, cwd=root, check=True, stdout=sys.stderr)
        root.rename(destination)


def node_modules() -> Path:
    """Each package is a folder in this one, and their commands are in its `.bin`."""
    return cached("npm", (MANIFESTS / "package-lock.json").read_bytes(), install) / "node_modules"


if __name__ == "__main__":
    try:
        print(node_modules())
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"cannot install the npm packages: {error}; check the network, and npm")
