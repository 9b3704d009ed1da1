import io, marshal

values = [None, True, ..., StopIteration, 0, -2**31, 2**31, -2**200, 1.5, -0.0, 2j, b'x', '', 'a b', 'é\ud800', 'x ' * 200,
          (), (1, (2,)), [1, [2]], {1: 2}, {3}, frozenset({4})]
for version in range(6):
    print(version, all(repr(marshal.loads(marshal.dumps(v, version))) == repr(v) for v in values))
print([marshal.dumps(v, 2) for v in (2**45, -1, 'é', [1.0])])
print(marshal.loads(marshal.dumps(slice(1, None, 'a'))), marshal.loads(marshal.dumps(bytearray(b'ab'))))

shared = [1]
loop = [shared, shared]
loop.append(loop)
copy = marshal.loads(marshal.dumps(loop))
print(copy[0] is copy[1], copy[2] is copy)

code = compile('def f(a, /, b=2.5, *c):\n    return a in {1, 2}, b, c[1:]', 'made.py', 'exec')
data = marshal.dumps(code)
names = {}
exec(marshal.loads(data), names)
print(marshal.loads(data) == code, names['f'](1), names['f'].__code__.co_filename)

file = io.BytesIO()
marshal.dump('one', file), marshal.dump(2, file)
file.seek(0)
print(marshal.load(file), marshal.load(file), file.read())


def attempt(action, *args, **keywords):
    try:
        action(*args, **keywords)
    except Exception as error:
        print(type(error).__name__, error)


for damaged in b'', b'?', b'0', b'i\1', b'r\0\0\0\0', b'(\xff\xff\xff\xff', b'l\1\0\0\0\0\0', b')\1' * 3000:
    attempt(marshal.loads, damaged)
attempt(marshal.dumps, object())
attempt(marshal.dumps, code, allow_code=False)
attempt(marshal.loads, data, allow_code=False)

refused = 0
for end in range(len(data)):
    try:
        marshal.loads(data[:end])
    except EOFError:
        refused += 1
print(refused == len(data))
