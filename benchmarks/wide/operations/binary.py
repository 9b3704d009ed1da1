"""Bytes, buffers and the modules that work on them."""

import array
import base64
import binascii
import bz2
import hashlib
import lzma
import struct
import zlib

from operations import Inputs, Operations


def grown(data: bytes) -> bytearray:
    buffer = bytearray()
    for byte in data:
        buffer.append(byte)
    return buffer


def extended(parts: list[bytes]) -> bytearray:
    buffer = bytearray()
    for part in parts:
        buffer += part
    return buffer


def operations(size: int) -> Operations:
    inputs = Inputs(size)
    blobs = [text.encode() for text in inputs.sentences()]
    parts, views, buffers = [b.split() for b in blobs], [memoryview(b) for b in blobs], [bytearray(b) for b in blobs]
    numbers, lists = inputs.scalars(), inputs.number_lists()
    record = struct.Struct("<IHd")
    packed = [record.pack(n, n % 999, n / 3) for n in numbers]
    arrays = [array.array("i", items) for items in lists]
    hexes, armoured, deflated = (
        [b.hex() for b in blobs],
        [base64.b64encode(b) for b in blobs],
        [zlib.compress(b) for b in blobs],
    )
    bzipped, xzipped = [bz2.compress(b) for b in blobs[:4]], [lzma.compress(b, preset=0) for b in blobs[:4]]
    return {
        "bytes.split": lambda: [b.split(b" ") for b in blobs],
        "bytes.join": lambda: [b",".join(p) for p in parts],
        "bytes.find": lambda: [b.find(b"zq") for b in blobs],
        "bytes.replace": lambda: [b.replace(b"a", b"<a>") for b in blobs],
        "bytes.startswith": lambda: [b.startswith(b"a") for b in blobs],
        "bytes.strip": lambda: [b.strip() for b in blobs],
        "bytes.upper": lambda: [b.upper() for b in blobs],
        "bytes.hex": lambda: [b.hex() for b in blobs],
        "bytes.fromhex": lambda: [bytes.fromhex(h) for h in hexes],
        "bytes contains": lambda: [b"st" in b for b in blobs],
        "bytes index": lambda: [b[3] for b in blobs],
        "bytes slice": lambda: [b[2:-2] for b in blobs],
        "bytes concatenate": lambda: [b + b"!" for b in blobs],
        "bytes equal": lambda: [b == blobs[0] for b in blobs],
        "bytes iterate": lambda: [sum(b) for b in blobs],
        "bytes from a buffer": lambda: [bytes(b) for b in buffers],
        "bytearray from bytes": lambda: [bytearray(b) for b in blobs],
        "bytearray.append": lambda: [grown(b) for b in blobs],
        "bytearray +=": lambda: [extended(p) for p in parts],
        "bytearray index": lambda: [b[3] for b in buffers],
        "bytearray slice": lambda: [b[2:-2] for b in buffers],
        "memoryview": lambda: [len(memoryview(b)) for b in blobs],
        "memoryview slice": lambda: [v[2:-2].tobytes() for v in views],
        "int.to_bytes": lambda: [n.to_bytes(4, "little") for n in numbers],
        "int.from_bytes": lambda: [int.from_bytes(p[:4], "little") for p in packed],
        "struct.pack": lambda: [struct.pack("<IH", n, 7) for n in numbers],
        "struct.unpack": lambda: [record.unpack(p) for p in packed],
        "array from a list": lambda: [array.array("d", items) for items in lists],
        "array iterate": lambda: [sum(a) for a in arrays],
        "array.tolist": lambda: [a.tolist() for a in arrays],
        "base64 encode": lambda: [base64.b64encode(b) for b in blobs],
        "base64 decode": lambda: [base64.b64decode(a) for a in armoured],
        "binascii.crc32": lambda: [binascii.crc32(b) for b in blobs],
        "zlib round trip": lambda: [zlib.decompress(zlib.compress(b)) for b in blobs[:8]],
        "zlib.decompress": lambda: [zlib.decompress(d) for d in deflated],
        "bz2.decompress": lambda: [bz2.decompress(d) for d in bzipped],
        "lzma.decompress": lambda: [lzma.decompress(d) for d in xzipped],
        "hashlib.md5": lambda: [hashlib.md5(b).hexdigest() for b in blobs],
        "hashlib.sha256": lambda: [hashlib.sha256(b).digest() for b in blobs],
        "hashlib.blake2b": lambda: [hashlib.blake2b(b).digest() for b in blobs],
    }
