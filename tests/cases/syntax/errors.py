import codeop
import warnings

for source in ["if a\n  b", "é = (1 2)", "def f():\npass", "def f():\n nonlocal a", b"# coding: nothing\n", "\0"]:
    try:
        compile(source, "<source>", "exec")
    except SyntaxError as error:
        print(type(error).__name__, error.msg, error.lineno, error.offset, repr(error.text))

with warnings.catch_warnings():
    warnings.simplefilter("error")
    try:
        compile("'\\d'", "<source>", "eval")
    except SyntaxError as error:
        print(error)

print(ascii(eval(b"# coding: cp1252\r\n'\x80'")))
print([codeop.compile_command(source) is None for source in ["if a:", "(1,", "a = 1"]])
