import binascii
import codecs
import unicodedata

text = "aé€\udc80😀"
for encoding in "ascii", "latin-1", "utf-8", "utf-16-be", "cp1252":
    for errors in "strict", "replace", "backslashreplace", "surrogatepass":
        try:
            data = text.encode(encoding, errors)
            print(data, ascii(data.decode(encoding, errors)))
        except UnicodeError as error:
            print(error)

codecs.register_error("case.skip", lambda error: (f"<{error.start}>", error.end + 1))
print("aéxéxb".encode("ascii", "case.skip"), b"a\xffxb".decode("utf-8", "case.skip"))

decoder = codecs.getincrementaldecoder("utf-8")()
print(ascii([decoder.decode(bytes([byte])) for byte in "€!".encode()]))
print(ascii(rb"\N{BULLET}\x41\101".decode("unicode_escape")), "é+".encode("utf-7"))
print(binascii.a2b_base64("YW Jj\nZA=="), binascii.b2a_qp(b"a=\xe9 \n"), binascii.crc32(b"abc"))
print(unicodedata.name("€"), ascii(unicodedata.normalize("NFKD", "½é")), unicodedata.numeric("万"))
