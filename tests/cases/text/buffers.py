import array
import struct


def attempt(action):
    try:
        print(action())
    except Exception as error:
        print(type(error).__name__, error)


# An export keeps the size fixed, for exactly as long as a view of it lives.
data = bytearray(b"abcdefgh")
view = memoryview(data)
tail = view[::-2]
view.release()
attempt(lambda: data.append(1))
tail[:2] = b"XY"
print(data, tail.tolist(), tail.strides, tail.c_contiguous)
del tail
data.extend(data)
del data[:3]
del data[::4]
data[1:2] = data
print(data)

grid = memoryview(bytes(range(12))).cast("h", (2, 3))
print(grid[1, -1], grid.tolist(), grid.tobytes("F").hex(" ", 2))
attempt(lambda: grid[2, 0])


class Exporter:
    def __buffer__(self, flags):
        print("lent", flags)
        return memoryview(b"xyz")

    def __release_buffer__(self, view):
        print("returned", bytes(view))


with memoryview(Exporter()) as lent:
    print(lent[1])
print(b"-".join([b"a", bytearray(b"b"), memoryview(b"c")]), b"%5b|%c|%a" % (b"a", 66, "é"))

numbers = array.array("h", range(6))
numbers[::2] = array.array("h", [-1, -2, -3])
numbers.reverse()
print(numbers, memoryview(numbers)[-1], array.array("w", "é€"), array.array("f", [0.1])[0])
attempt(lambda: numbers.append(1 << 15))
struct.pack_into("=h", numbers, -2, 99)
print(numbers.pop(), struct.pack(">?e3sxI", 2, 1.5, b"ab", 7), list(struct.iter_unpack("<bH", b"\xff\1\0\1\0\1")))
attempt(lambda: struct.pack("B", 256))
