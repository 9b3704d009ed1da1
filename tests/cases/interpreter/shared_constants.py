"""Equal constants of one module are one object, and constants that only compare equal are not."""
def f(): return "two words", (1, 2.5e300), 10**30, b""
def g(): return "two words", (1, 2.5e300), 10**30, b""
def h(): return "two words", (1.0, 2.5e300), 0.0, -0.0
print(f() is g(), [a is b for a, b in zip(f(), h())], h(), f()[3] is bytes([]))
