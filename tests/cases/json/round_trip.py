# Encoding and decoding, with escapes at every offset and positions counted in characters.
import json

for special in '"', "\\", "\n", "\x1f", "\x7f", "é", "\U0001f600", "\udc80":
    for offset in range(18):
        text = "a" * offset + special + " ~!#"
        for ascii_only in True, False:
            assert json.loads(json.dumps({text: text}, ensure_ascii=ascii_only)) == {text: text}
    print(json.dumps("12345678" + special + "12345678"))

document = {"b": [1, -2**70, 1.5e300, None, True, (), {}], "a": {1: float("inf"), 2.5: "x"}}
print(json.dumps(document, indent=1, sort_keys=True))
print(json.loads(json.dumps(document)), json.loads('{"a": 1, "a": -0.0e+1}', object_pairs_hook=list))

for bad in '["é",]', '{"é" 1}', '"é\\u12g4"', '["é" 2]', '"é', '["é", -]', '{"a":1,}', "1.e5":
    try:
        json.loads(bad)
    except json.JSONDecodeError as error:
        print(error)
cycle = []
cycle.append({"self": cycle})
try:
    json.dumps(cycle)
except ValueError as error:
    print(error, error.__notes__)
