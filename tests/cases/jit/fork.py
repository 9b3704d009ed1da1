"""A child goes on in the loop that forked it and compiles its own code. No thread of the compiler's is noticed."""

import os
import warnings

warnings.simplefilter("error")

LOOP = """
def loop(moment):
    total, child = 0, None
    for n in range(moment + 40_000):
        total += n % 7
        if n == moment:
            child = os.fork()
    return total, child
"""


def only_in_the_child():
    return sum(n * n & 3 for n in range(50_000))


# Before, while and after the loop is compiled.
for moment in 10, 1700, 2500, 5000, 100_000:
    exec(LOOP)
    total, child = loop(moment)
    if not child:
        os._exit((total + only_in_the_child()) % 251)
    print(moment, total, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
