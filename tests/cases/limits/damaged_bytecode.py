"""Bytecode that the fuzzer has crashed the interpreter with."""

from opcode import opmap


def run(*instructions):
    def function(a=1, b=2): return a.name

    listing = [("RESUME", 0), *instructions, ("RETURN_VALUE", 0)]
    function.__code__ = function.__code__.replace(co_code=bytes(n for name, arg in listing for n in (opmap[name], arg)))
    try:
        print(function())
    except Exception as error:
        print(type(error).__name__)


run(("BUILD_SLICE", 0))
run(("LOAD_FAST", 0), ("BUILD_SLICE", 1))
run(("LOAD_FAST", 0), ("LOAD_FAST", 1), ("BUILD_SLICE", 2))
