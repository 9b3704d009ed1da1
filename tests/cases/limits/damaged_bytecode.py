"""Bytecode that the fuzzer has crashed or hung the interpreter with."""

import signal
from opcode import opmap


def run(*instructions, handlers=b""):
    def function(a=1, b=2): return a.name

    listing = [("RESUME", 0), *instructions, ("RETURN_VALUE", 0)]
    code = bytes(n for name, arg in listing for n in (opmap[name], arg))
    function.__code__ = function.__code__.replace(co_code=code, co_exceptiontable=handlers)
    try:
        print(function())
    except Exception as error:
        print(type(error).__name__)


run(("BUILD_SLICE", 0))
run(("LOAD_FAST", 0), ("BUILD_SLICE", 1))
run(("LOAD_FAST", 0), ("LOAD_FAST", 1), ("BUILD_SLICE", 2))

# A handler that covers itself, and a loop that a signal must be able to end.
run(("LOAD_FAST", 0), ("RERAISE", 0), handlers=bytes([0x82, 1, 2, 0]))
signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
signal.setitimer(signal.ITIMER_REAL, 0.2)
run(("NOP", 0), ("JUMP_BACKWARD_NO_INTERRUPT", 2))
