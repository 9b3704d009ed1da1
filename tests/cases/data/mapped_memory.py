"""mmap as a file, a sequence and a buffer."""
import mmap
import re
import struct
import tempfile


def failure(call, *args):
    try:
        call(*args)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


with tempfile.TemporaryFile() as file:
    print(failure(mmap.mmap, file.fileno(), 0))
    file.write(b"one\ntwo\n" + bytes(5000))
    file.flush()
    with mmap.mmap(file.fileno(), 0) as m:
        print(m.readline(), m.read(2), m.tell(), m.find(b"o"), m.rfind(b"o", 0), m[1], m[6::-2], b"t" in m)
        struct.pack_into("<H", m, 4000, 0x6261)
        print(re.search(b"ab", m).span(), struct.unpack_from("2s", m, 4000))
        with memoryview(m) as view:
            m[1:4001] = view[:4000]
            print(m[:9], view[4001], failure(m.close), failure(m.resize, 9), sep="\n")
        m.resize(9)
        print(m.size(), failure(m.write, b"too much"), m)
    print(m, failure(m.read))
    file.seek(0)
    print(file.read())
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as m:
        print(failure(m.write, b"x"), memoryview(m).readonly, failure(struct.pack_into, "B", m, 0, 1) is not None)


class Closes:
    def __index__(self):
        m.close()
        return 0


m = mmap.mmap(-1, 10)
print(failure(m.__getitem__, Closes()))
