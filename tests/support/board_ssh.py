"""Dropbear and sudo on the board, and an `ssh` for the PATH that knows how to log in to them."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from support.board import Board

PASSWORD = "only-for-tests"
# guest has a key and no sudo, admin has both, and typist has only the password.
USERS = {"guest": 2000, "admin": 2001, "typist": 2002}


class SshServers:
    """`port` is an ordinary server's, and `strict_port` that of one that forbids forwarding."""

    def __init__(self, board: Board, folder: Path) -> None:
        self.board = board
        self.folder = folder
        key = folder / "identity"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        self._add_users(key.with_suffix(".pub").read_bytes())
        self.board_port = self._start_server("")
        self.port = board.ports[self.board_port]
        self.strict_port = board.ports[self._start_server("-j")]
        (folder / "config").write_text(f"""
            Host behind-jump
                HostName 127.0.0.1
                Port {self.board_port}
                ProxyJump guest@127.0.0.1:{self.port}
                RequestTTY force
                RemoteCommand false
            Host *
                User root
                IdentityFile {key}
                IdentitiesOnly yes
                IdentityAgent none
                KexAlgorithms curve25519-sha256
                StrictHostKeyChecking accept-new
                UserKnownHostsFile {folder}/known_hosts
        """)
        self.command = [str(shutil.which("ssh")), "-F", str(folder / "config")]
        (folder / "ssh").write_text(f'#!/bin/sh\nexec {shlex.join(self.command)} "$@"\n')
        (folder / "ssh").chmod(0o755)

    @property
    def path(self) -> str:
        return f"{self.folder}:{os.environ['PATH']}"

    def url(self, user: str = "root", port: int = 0) -> str:
        return f"ssh://{user}@127.0.0.1:{port or self.port}"

    def _add_users(self, public_key: bytes) -> None:
        self.board.run("mkdir -p /root/.ssh && cat >/root/.ssh/authorized_keys", stdin=public_key)
        for name, uid in USERS.items():
            secret = f"$(mkpasswd -m md5 {PASSWORD})" if name == "typist" else "*"
            self.board.run(f"""
                echo "{name}:{secret}:{uid}:{uid}::/home/{name}:/bin/sh" >>/etc/passwd
                echo {name}:x:{uid}: >>/etc/group
                mkdir -p /home/{name}
                [ {name} = typist ] || cp -r /root/.ssh /home/{name}
                chown -R {uid}:{uid} /home/{name}""")
        self.board.run("""
            mkdir -p /etc/dropbear /var/tmp && dropbearkey -t ed25519 -f /etc/dropbear/key
            echo 127.0.0.1 localhost board >/etc/hosts
            printf 'auth required pam_deny.so\\naccount required pam_permit.so\\n' >/etc/pam.d/sudo
            echo session required pam_permit.so >>/etc/pam.d/sudo
            printf 'admin ALL=(ALL) NOPASSWD: ALL\\nguest ALL=(ALL) ALL\\n' >/etc/sudoers
            chmod 440 /etc/sudoers && chmod 4755 /usr/bin/sudo""")

    def _start_server(self, options: str) -> int:
        port = self.board.take_port()
        self.board.run(
            f"dropbear -r /etc/dropbear/key -p {port} -P /run/dropbear-{port} {options} "
            "</dev/null >/dev/null 2>&1"
        )
        return port
