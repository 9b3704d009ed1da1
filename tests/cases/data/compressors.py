"""The four compressors: round trips in any pieces, limits on output, bad data and threads."""
import bz2
import lzma
import random
import threading
import zlib
from compression import zstd

rng = random.Random(1)
data = b"".join(rng.choice([b"keel", b"back ", rng.randbytes(3)]) for _ in range(20_000))
kinds = {
    "zlib": (zlib, zlib.compressobj, zlib._ZlibDecompressor),
    "bz2": (bz2, bz2.BZ2Compressor, bz2.BZ2Decompressor),
    "lzma": (lzma, lambda: lzma.LZMACompressor(preset=0), lzma.LZMADecompressor),
    "zstd": (zstd, zstd.ZstdCompressor, zstd.ZstdDecompressor),
}


def failure(call, *args):
    try:
        call(*args)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


for name, (module, compressor, decompressor) in kinds.items():
    packer = compressor()
    packed = b"".join(packer.compress(data[at : at + 999]) for at in range(0, len(data), 999)) + packer.flush()
    unpacker, pieces, rest = decompressor(), [], packed + b"tail"
    while not unpacker.eof:
        given, rest = (rest[:5000], rest[5000:]) if unpacker.needs_input else (b"", rest)
        pieces.append(unpacker.decompress(given, 700))
    print(name, b"".join(pieces) == data, max(map(len, pieces)), unpacker.unused_data + rest)
    print(" ", failure(unpacker.decompress, b"more"))
    print(" ", failure(module.decompress, packed[:-9]))
    print(" ", failure(module.decompress, b"this is not compressed at all"))

zeros = bytes(9 << 20)
print("many steps", zlib.decompress(zlib.compress(zeros, 1)) == zeros, zstd.get_frame_info(zstd.compress(zeros)))

packer = zlib.compressobj(zdict=b"keelback")
packed = packer.compress(b"keelback" * 9) + packer.flush()
print(failure(zlib.decompress, packed), zlib.decompressobj(zdict=b"keelback").copy().decompress(packed)[:9])
print(zlib.crc32(data), zlib.adler32(data), zlib.crc32(b"a", -1), zlib.adler32(b"a", 2**70))

filters = [{"id": lzma.FILTER_DELTA, "dist": 2}, {"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 1}]
print(lzma.decompress(lzma.compress(data, lzma.FORMAT_RAW, filters=filters), lzma.FORMAT_RAW, filters=filters) == data)

packer = zlib.compressobj()
threads = [threading.Thread(target=packer.compress, args=(data,)) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print("shared", int.from_bytes(packer.flush()[-4:]) == zlib.adler32(data * 4))
