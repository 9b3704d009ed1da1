"""Every character and every code of the Chinese, Japanese and Korean codecs, by checksum."""
import codecs
import io
import zlib

NAMES = """gb2312 gbk gb18030 hz big5 cp950 big5hkscs cp932 shift_jis shift_jis_2004 shift_jisx0213 euc_jp euc_jis_2004
euc_jisx0213 euc_kr cp949 johab iso2022_kr iso2022_jp iso2022_jp_1 iso2022_jp_2 iso2022_jp_2004 iso2022_jp_3
iso2022_jp_ext""".split()
characters = "".join(map(chr, [*range(0x10100), *range(0x20000, 0x30000), 0x10FFFF]))
pairs = b"".join(bytes([lead, trail, 32]) for lead in range(0x80, 0x100) for trail in range(0x20, 0x100))
triples = b"".join(bytes([0x8F, row, cell, 32]) for row in range(0xA1, 0xFF) for cell in range(0xA1, 0xFF))
cells = bytes(byte for row in range(0x21, 0x7F) for cell in range(0x21, 0x7F) for byte in (row, cell))
sets = b"".join(b"\x1b(B\x1b" + escape + cells for escape in b"$B $(D $(C $(A $(O $(P $(Q (J (I $)C\x0e".split())

for name in NAMES:
    encoded = characters.encode(name, "ignore")
    codes = sets if name.startswith("iso") else b"~{" + cells if name == "hz" else pairs + triples
    texts = [data.decode(name, "replace").encode() for data in (encoded, codes)]
    print(name, len(encoded), zlib.crc32(encoded), *map(zlib.crc32, texts))

encoder = codecs.getincrementalencoder("euc_jis_2004")()
print([encoder.encode(char) for char in "\u304b\u309a\u304b"], encoder.getstate(), encoder.encode("", True))
decoder = codecs.getincrementaldecoder("iso2022_jp")()
print(ascii([decoder.decode(bytes([byte])) for byte in "a\u4e16".encode("iso2022_jp")]))
print(ascii(codecs.getreader("gb18030")(io.BytesIO("\U00012345\n".encode("gb18030"))).read(1)))
for call in lambda: "a\u20ac".encode("big5"), lambda: b"a\x81".decode("gbk"), lambda: b"\x81 ".decode("shift_jis"):
    try:
        call()
    except UnicodeError as error:
        print(error)
