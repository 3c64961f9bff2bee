"""Recording as a user who is not root, on this machine's own kernel."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.farstack import BIN
from support.programs import build_program

NOBODY = 65534


def test_a_user_without_privileges_samples_their_own_command(tmp_path):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this machine lets only root sample")
    program = build_program(tmp_path, "native", "brief.c").symbols / "brief"
    identity = {} if os.geteuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    # That user may be unable to reach the checkout, or pytest's folders.
    with tempfile.TemporaryDirectory() as folder:
        for path in (BIN / "farstack", BIN / "farstack-agent", program):
            shutil.copy(path, folder)
        if identity:
            os.chown(folder, NOBODY, NOBODY)
        summary = subprocess.check_output(["./farstack", "record", "--json", "--", "./brief"],
                                          cwd=folder, env={"HOME": folder}, **identity)
    assert json.loads(summary)["complete"] > 0
