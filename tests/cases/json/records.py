"""Objects that repeat the keys of earlier ones, and those that almost do."""

import json
import random
import zlib

random.seed(8)
KEYS = ["id", "i", "idx", "name", "a", "b", "c", "d", "e", "f", "g", "", "é", 'q"', "k" * 60]


def spell(key):
    return '"\\u0069d"' if key == "id" and random.random() < 0.05 else json.dumps(key, ensure_ascii=False)


def write(keys, depth=0):
    keys = list(keys)
    match random.randrange(12):
        case 0:
            keys.pop()
        case 1:
            keys.append(random.choice(KEYS))
        case 2:
            keys[random.randrange(len(keys))] = random.choice(KEYS)
    values = [write(keys, 1) if not depth and random.random() < 0.1 else str(random.randrange(99)) for _ in keys]
    return "{" + ", ".join(spell(key) + random.choice([": ", ":", " :  "]) + it for key, it in zip(keys, values)) + "}"


for count in 2, 3, 8, 9, 12, 15:
    text = "[" + ",".join(write(KEYS[:count]) for _ in range(200)) + "]"
    records = json.loads(text)
    assert records == json.loads(text, object_pairs_hook=dict) == json.loads(text, object_hook=dict)
    for record in records:
        assert all(key in record for key in list(record))
        record.pop("i", None)
        record.update(dict.fromkeys(range(random.randrange(20))))
        assert record == dict(record.items())
    print(count, zlib.crc32(repr((records, json.loads(text, object_pairs_hook=list))).encode()))

json.loads("[" + ",".join(['{"x": 1, "y": 2}'] * 50) + "]")
for bad in '{"x": 1, "y', '{"x": 1, "y"', '{"x": 1, "y" 2}', '{"x": 1, "y": }', '{"x": 1, "y": 2,}':
    try:
        json.loads(bad)
    except json.JSONDecodeError as error:
        print(error)

# A string is written the same the second time, when its kind is known.
texts = [text for code in range(130) for text in (chr(code), "a" * (code % 19) + chr(code) + "z")]
print({zlib.crc32((json.dumps(texts) + repr(texts)).encode()) for _ in range(2)})
