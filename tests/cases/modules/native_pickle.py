import collections, dataclasses, io, pickle, _pickle

print(pickle.Pickler is _pickle.Pickler)

@dataclasses.dataclass
class Point:
    x: int
    y: object

shared = ["shared"]
values = [None, True, -1, 2**31, -(7**99), 1.5, "é\ud800\n", b"\0", bytearray(b"ab"), (), (1, 2, 3, 4), {1: {2}},
          frozenset([3]), [shared, shared], Point(1, shared), collections.deque([1, 2]), type(None)]
for protocol in range(6):
    data = pickle.dumps(values, protocol)
    copy = pickle.loads(data)
    print(protocol, len(data), sum(data), copy == values, copy[13][0] is copy[14].y)

# A file is left at the end of each pickle, across frames and large payloads.
raw = io.BytesIO()
for value in (list(range(40000)), b"x" * 100000, "end"):
    pickle.dump(value, raw)
file = io.BufferedReader(io.BytesIO(raw.getvalue() + b"rest"))
print([len(pickle.load(file)) for _ in range(3)], file.read())

buffers = []
data = pickle.dumps(pickle.PickleBuffer(bytearray(b"big")), 5, buffer_callback=buffers.append)
print(data, bytes(pickle.loads(data, buffers=buffers)))

for data in (b"", b"\x80\x09", b"(0\x85.", b"h\x07.", b"\x8c\x09ab", b"\x8e" + b"\xff" * 8, b"?"):
    try:
        pickle.loads(data)
    except Exception as error:
        print(type(error).__name__, error)
print(pickle.loads(b"Nr\xff\xff\x0f\x00."))

try:
    pickle.dumps({"key": [Point(1, (n for n in ()))]})
except TypeError as error:
    print(error, error.__notes__)

deep = []
for _ in range(1_000_000):
    deep = [deep]
try:
    pickle.dumps(deep)
except RecursionError:
    print("too deep")
