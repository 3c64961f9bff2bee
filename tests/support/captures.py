"""Reads and makes captures, as docs/internals/formats.md lays them out."""

import struct
from typing import Iterable, Iterator, NamedTuple

import xxhash
import zstandard

from support.wire import Message, pack, unpack

FACT, CHUNK, PROFILE, ROWS = 1, 2, 3, 4
HEADER_SIZE = 24  # of the file, and of a block
MAP, FORK, EXIT = 3, 4, 7


class Block(NamedTuple):
    kind: int
    start: int
    end: int
    contents: bytes

    @property
    def message(self) -> Message:
        message: Message = unpack(self.contents[:-8] if self.kind == PROFILE else self.contents)
        return message


def blocks(data: bytes) -> Iterator[Block]:
    start = HEADER_SIZE
    while start < len(data):
        _, kind, size = struct.unpack_from("<III", data, start)
        end = start + HEADER_SIZE + size
        yield Block(kind, start, end, data[start + HEADER_SIZE:end])
        start = end


def without_profile(data: bytes) -> bytes:
    return data[:next(block.start for block in blocks(data) if block.kind in (PROFILE, ROWS))]


def header(version: int = 1, release: bytes = b"0.1.0") -> bytes:
    return struct.pack("<8sI12s", b"FARSTACK", version, release)


def block_header(kind: int, size: int, checksum: int = 0) -> bytes:
    start = struct.pack("<4sII", b"\xf5BLK", kind, size)
    return start + struct.pack("<IQ", xxhash.xxh3_64_intdigest(start) & 0xffffffff, checksum)


def block(kind: int, contents: bytes) -> bytes:
    return block_header(kind, len(contents), xxhash.xxh3_64_intdigest(contents)) + contents


def profile_block(message: Message) -> bytes:
    body = pack(message)
    return block(PROFILE, body + struct.pack("<Q", xxhash.xxh64_intdigest(body)))


def compress(data: bytes, level: int = 3) -> bytes:
    return bytes(zstandard.compress(data, level))


def decompress(data: bytes) -> bytes:
    return bytes(zstandard.ZstdDecompressor().decompressobj().decompress(data))


def zeros_compressed(size: int) -> bytes:
    """A zstd frame of that many zeros, to the next 128 KiB, made without ever holding them."""
    run = 128 << 10
    more, last = ((run << 3 | 2 | flag).to_bytes(3, "little") + b"\0" for flag in (0, 1))
    return b"\x28\xb5\x2f\xfd\x00\x38" + more * ((size - 1) // run) + last


def varint(number: int) -> bytes:
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7f | 0x80)
        number >>= 7
    out.append(number)
    return bytes(out)


def read_varint(data: Iterator[int]) -> int:
    number = shift = 0
    while (byte := next(data)) & 0x80:
        number, shift = number | (byte & 0x7f) << shift, shift + 7
    return number | byte << shift


def zigzag(difference: int) -> int:
    difference %= 2**64
    return (difference << 1 ^ -(difference >> 63)) % 2**64


def unzigzag(number: int) -> int:
    return number >> 1 ^ -(number & 1)


def record(tag: int, pid: int, tid: int, fields: bytes = b"") -> bytes:
    body = b"\0" + varint(pid) + varint(tid) + fields
    return bytes((tag, len(body))) + body


def code_record(pid: int, start: int) -> bytes:
    """Maps a page of anonymous code."""
    return record(MAP, pid, pid, b"\1" + varint(start) + varint(4096) + bytes(5))


def fork_record(pid: int, tid: int, parent: int) -> bytes:
    return record(FORK, pid, tid, varint(parent) * 2)


def segment(pieces: Iterable[bytes]) -> list[Message]:
    """One chunk for each piece of records."""
    stream = zstandard.ZstdCompressor(level=1).compressobj()
    return [{"type": "chunk", "index": index,
             "data": stream.compress(piece) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)}
            for index, piece in enumerate(pieces)]


def capture(*messages: Message) -> bytes:
    return header() + b"".join(block(CHUNK if message["type"] == "chunk" else FACT, pack(message))
                               for message in messages)
