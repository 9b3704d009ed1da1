# Calls into the C library and back: strings, structures by value, callbacks, other threads and shared memory.
import ctypes
import gc
import os
import sys
import threading
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_double, c_int, c_long, c_size_t, c_void_p

libc, libm = ctypes.CDLL("libc.so.6", use_errno=True), ctypes.CDLL("libm.so.6")
print([libc.strlen(b"x" * size) for size in (0, 1, 8, 16, 4096)], libc.wcslen("naïve 𝄞"))

# A pointer into bytes lasts as long as they do.
text = b"hello, " + b"world"
libc.strchr.restype = c_void_p
comma = libc.strchr(text, ord(","))
for number in range(5000):
    libc.strlen(str(number).encode() * 9)
print(ctypes.string_at(comma))

buffer = ctypes.create_string_buffer(64)
libc.snprintf.argtypes = [c_char_p, c_size_t, c_char_p]
print(libc.snprintf(buffer, 64, b"%d %s %.2f", -7, b"eggs", c_double(2.5)), buffer.value)


class Quotient(ctypes.Structure):
    _fields_ = [("whole", c_long), ("rest", c_long)]


libc.ldiv.restype, libc.ldiv.argtypes = Quotient, [c_long, c_long]
quotient = libc.ldiv(2**40 + 3, 8)
print(quotient.whole, quotient.rest)
for name, kind, argument in [
    ("sqrtf", ctypes.c_float, 2.25),
    ("sqrtl", ctypes.c_longdouble, 1e300),
    ("csqrt", ctypes.c_double_complex, -4),
    ("csqrtf", ctypes.c_float_complex, -9),
    ("csqrtl", ctypes.c_longdouble_complex, -16),
]:
    print(name, CFUNCTYPE(kind, kind)((name, libm))(argument))
print([ctypes.c_longdouble(number).value for number in (5e-324, -0.0, float("-inf"), float("nan"))])
print(CFUNCTYPE(c_double, c_double, POINTER(c_int))(("frexp", libm), ((1, "x"), (2, "exponent")))(x=48))
print(libc.close(-1), os.strerror(ctypes.get_errno()))

numbers = (c_int * 5)(5, 1, 7, 33, -99)
libc.qsort(numbers, 5, 4, CFUNCTYPE(c_int, POINTER(c_int), POINTER(c_int))(lambda a, b: a[0] - b[0]))
print(numbers[:])

for fields in [("x", ctypes.c_float), ("y", c_int), ("z", c_double)], [("x", c_double), ("y", c_long * 9)]:
    Mixed = type("Mixed", (ctypes.Structure,), {"_fields_": fields})
    print(CFUNCTYPE(c_double, c_int, Mixed, c_double)(lambda a, m, b: a + m.x + b)(1, Mixed(0.5), 10))

sys.unraisablehook = lambda report: print("unraisable", report.exc_type.__name__)
CFUNCTYPE(c_int)(lambda: 1 // 0)()

# A thread that Python did not start.
start = CFUNCTYPE(c_void_p, c_void_p)(lambda number: number + (threading.get_ident() != main))
main, thread, result = threading.get_ident(), ctypes.c_ulong(), c_void_p()
libc.pthread_create(byref(thread), None, start, c_void_p(41))
libc.pthread_join(thread, byref(result))
print(result.value)

# The bytearray stays where C sees it, though it is written to while it is being read.
data = bytearray(b"abcd")
shared = (ctypes.c_char * 4).from_buffer(data)
data[:] = data
memoryview(data)[:2] = memoryview(data)[2:]
libc.memset(byref(shared, 3), ord("!"), 1)
print(data, shared.raw)
view = memoryview(numbers).cast("B")
del numbers
gc.collect()
view[0] = 1
print(view.cast("i").tolist())
try:
    libc.abs(object())
except ctypes.ArgumentError as error:
    print(error)
