import atexit, sys

sys.displayhook([1]), sys.displayhook(None)
print(_, sys.exc_info(), sys._getframe().f_code.co_name, sys._getframemodulename())
print(sys.version_info[:2], sys.float_info.dig, sys.hash_info.modulus, len(sys.flags), sys.intern('a b') is sys.intern('a b'))


class Faulty:
    def __del__(self):
        raise KeyError('late')


sys.unraisablehook = eval('''lambda report: print(report.exc_type, report.exc_value, report.err_msg.split(' <')[0])''', {})
Faulty()

for action in lambda: sys.setrecursionlimit(0), lambda: sys._getframe(99), lambda: sys.set_int_max_str_digits(5), lambda: sys.exit((1, 2)):
    try:
        action()
    except BaseException as error:
        print(repr(error))


class Last:
    def __del__(self):
        print('finalising', sys.is_finalizing())


def unfinished():
    try:
        yield
    finally:
        print('generator closed')


last, generator = Last(), unfinished()
next(generator)
atexit.register(print, 'registered', 'first', sep='-')
atexit.register(int, 'x')
atexit.unregister(atexit.register(lambda: print('never')))
