def show(source):
    try:
        print(source, "->", ascii(eval(source)))
    except Exception as error:
        print(source, "!!", type(error).__name__, ascii(str(error)))


class S(str):
    pass


wide = "aé€😀" * 30
for line in r"""
wide[117], wide[-2], wide[50:55], wide[7::-3], wide[100::7]
wide.find("€", 70), wide.rfind("é", 0, 40), wide.count("😀a", 4), wide.find("", 121)
" a\u2003b  c ".split(None, 1), "a,b,,c".rsplit(",", 2), "a\r\nb\x85c".splitlines(True)
"abc".startswith(("x", "b"), 1), "abc".endswith("", 4), "éaé".strip("é"), "ab".center(5, "€")
"ΟΔΟΣ".lower(), "ß".upper(), "they're".title(), "-5".zfill(4), "a\tb".expandtabs(3)
"abc".translate(str.maketrans("a", "€", "c")), "aXa".replace("a", "", 1), "-".join(iter("xy"))
[type(part).__name__ for part in (S("a").strip(), S("a")[:], S("a") * 1, "".join([S("a")]))]
list(iter("\ud83d" + "\ude00")), "\uffff" < "😀", "é".isidentifier(), "²".isdecimal()
"{0.real}|{1[k]!r:>{w}}|{{}}".format(3, {"k": "é"}, w=5), "{a}".format_map({"a": 1.5})
"%5s|%-4d|%#x|%+.2e|%c|%%|%.*f" % ("é", 3, -255, 1234.5, 8364, 1, 0.25), "%(a)r" % {"a": "b"}
"a".split("")
"a".index("b")
"a"["x"]
"".join(["a", 1])
"a".startswith(1)
"{} {0}".format(1)
"{".format()
"%d" % "a"
"%s %s" % (1,)
"%y" % 1
"ab" * 2**62
"a".ljust(2**62)
""".strip().splitlines():
    show(line)
