"""Either end of the link, written from docs/internals/protocol.md. It shares no code with ours."""

import ctypes
import os
import socket
import struct
from pathlib import Path
from typing import Any, NamedTuple, Optional

import msgpack  # type: ignore

Message = dict[str, Any]

VERSION = 2
CIPHER = b"ECDHE-PSK-CHACHA20-POLY1305"
FRAME = struct.Struct("<IQ")
TIMEOUT = 90

# Python's own ssl module has had pre-shared keys only since 3.13.
SSL = ctypes.CDLL("libssl.so.3")
POINTER, SIZE = ctypes.c_void_p, ctypes.c_uint
for maker in (SSL.TLSv1_2_method, SSL.SSL_CTX_new, SSL.SSL_new):
    maker.restype = POINTER
CLIENT_KEY = ctypes.CFUNCTYPE(SIZE, POINTER, POINTER, POINTER, SIZE, POINTER, SIZE)
SERVER_KEY = ctypes.CFUNCTYPE(SIZE, POINTER, POINTER, POINTER, SIZE)


def pack(value: Any) -> bytes:
    return bytes(msgpack.packb(value))


def unpack(data: bytes) -> Any:
    return msgpack.unpackb(data)


class Frame(NamedTuple):
    sequence: int
    message: Message


class Peer:
    """One connection, which it takes over. Every call blocks; ConnectionError means it is gone."""

    def __init__(self, connection: socket.socket, key_file: Path, accepted: bool) -> None:
        self.socket = connection
        connection.setblocking(True)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            connection.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", TIMEOUT, 0))
        _, self._identity, self._secret = key_file.read_text().split()
        context = POINTER(SSL.SSL_CTX_new(POINTER(SSL.TLSv1_2_method())))
        self._ssl = POINTER(SSL.SSL_new(context))
        SSL.SSL_CTX_free(context)
        callbacks = CLIENT_KEY(self._tell_identity), SERVER_KEY(self._tell_secret)
        SSL.SSL_set_psk_client_callback(self._ssl, callbacks[0])
        SSL.SSL_set_psk_server_callback(self._ssl, callbacks[1])
        SSL.SSL_set_cipher_list(self._ssl, CIPHER)
        SSL.SSL_set_fd(self._ssl, connection.fileno())
        self._check((SSL.SSL_accept if accepted else SSL.SSL_connect)(self._ssl))

    @classmethod
    def connect(cls, port: int, key_file: Path) -> "Peer":
        return cls(socket.create_connection(("127.0.0.1", port)), key_file, False)

    @classmethod
    def accept(cls, listener: socket.socket, key_file: Path) -> "Peer":
        listener.settimeout(TIMEOUT)
        return cls(listener.accept()[0], key_file, True)

    def __enter__(self) -> "Peer":
        return self

    def __exit__(self, *_: object) -> None:
        SSL.SSL_free(self._ssl)
        self.socket.close()

    def _tell_secret(self, _ssl: int, _identity: int, out: int, _room: int) -> int:
        secret = bytes.fromhex(self._secret)
        ctypes.memmove(out, secret, len(secret))
        return len(secret)

    def _tell_identity(self, ssl: int, _hint: int, identity: int, _size: int, out: int,
                       room: int) -> int:
        ctypes.memmove(identity, os.fsencode(self._identity), len(self._identity) + 1)
        return self._tell_secret(ssl, identity, out, room)

    def _check(self, result: int) -> int:
        if result <= 0:
            ctypes.CDLL("libcrypto.so.3").ERR_clear_error()
            raise ConnectionError("the link is gone")
        return result

    def write(self, data: bytes) -> None:
        self._check(SSL.SSL_write(self._ssl, data, len(data)))

    def _read(self, size: int) -> bytes:
        room, done = ctypes.create_string_buffer(size), 0
        while done < size:
            done += self._check(SSL.SSL_read(self._ssl, ctypes.byref(room, done), size - done))
        return room.raw

    def has_pending(self) -> bool:
        """Whether there is more to receive than select() can see."""
        return bool(SSL.SSL_pending(self._ssl))

    def send(self, message: Message, sequence: int = 0) -> None:
        self.write(frame(pack(message), sequence))

    def receive_any(self) -> Optional[Frame]:
        """None for a heartbeat."""
        size, sequence = FRAME.unpack(self._read(FRAME.size))
        return Frame(sequence, unpack(self._read(size))) if size else None

    def receive(self) -> Frame:
        """The next message. Heartbeats are returned meanwhile."""
        while not (received := self.receive_any()):
            self.write(frame(b""))
        return received

    def expect(self, kind: str) -> Message:
        """Passes over messages up to one of that type."""
        while (message := self.receive().message)["type"] != kind:
            assert message["type"] != "error", message
        return message


def frame(body: bytes, sequence: int = 0) -> bytes:
    return FRAME.pack(len(body), sequence) + body
