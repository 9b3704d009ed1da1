"""The XML parser: the same events in any pieces and encodings, errors with their positions, and its limits."""
import copy
import pickle
import xml.etree.ElementTree as ET
from xml.parsers import expat

DOCUMENT = """<?xml version="1.0" encoding="%s"?>\r
<!DOCTYPE r [<!ELEMENT r (a?, (b|c)+)> <!ATTLIST r k NMTOKENS " x  y "> <!ENTITY e "<b z='&#38;lt;'/>é">]>
<r xmlns="u" xmlns:p="v" p:q="1\r\n2">a\r\nb&e;<![CDATA[<]]]><!--c--><?t d?></r>"""


def events(data, step):
    parser, seen = expat.ParserCreate(namespace_separator=" "), []
    for name in dir(parser):
        if name.endswith("Handler") and name not in ("DefaultHandler", "CharacterDataHandler"):
            setattr(parser, name, lambda *args, name=name: seen.append((name[:-7], *args)))
    parser.CharacterDataHandler = seen.extend
    for at in range(0, len(data), step):
        parser.Parse(data[at : at + step])
    parser.Parse(b"", True)
    return seen[1:]


expected = events(DOCUMENT % "utf-8", 999)
print(*expected, sep="\n")
for encoding in "utf-8", "utf-16", "iso-8859-1", "cp1252":
    print(encoding, [events((DOCUMENT % encoding).encode(encoding), step) == expected for step in (1, 3, 999)])

laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
for bad in [
    b"", b"<a>", b"<a></b>", b"<a/><b/>", b"<a x='1' x='2'/>", b"<a>\n&u;</a>", b"<p:a/>", b"<a>\xff</a>", b"<a>\xe2\x82",
    b"<a>]]></a>", b"<a>&#0;</a>", b"<a><![CDATA[", b" <?xml version='1.0'?><a/>", b"\xef\xbb\xbf<a b>",
    b"<!DOCTYPE a [<!ENTITY e '&e;'>]><a>&e;</a>", b"<!DOCTYPE a [<!ENTITY e '<b>'>]><a>&e;</a>",
    b"<!DOCTYPE a [<!ENTITY e SYSTEM 'file'>]><a>&e;</a>",
    f"<!DOCTYPE a [<!ENTITY e0 '{'ha' * 500}'>{laughs}]><a>&e9;</a>",
    f"<!DOCTYPE a [<!ENTITY e0 '{'ha' * 500}'>{laughs}]><a b='&e9;'/>",
]:
    try:
        ET.fromstring(bad)
    except ET.ParseError as error:
        print(error.code, error.position, error)

root = ET.fromstring(DOCUMENT % "utf-8")
print(ET.tostring(pickle.loads(pickle.dumps(copy.deepcopy(root)))), list(root.itertext()), root.find("{u}b").attrib)
print(sum(1 for _ in ET.fromstring("<a>" * 50_000 + "</a>" * 50_000).iter("a")))
print(ET.fromstring("<?xml-long " + ">" * 500_000 + "?><a/>").tag)


class Clears(str):
    def __eq__(self, other):
        root.clear()
        return False


print(root.findall(Clears("x")), len(root))
