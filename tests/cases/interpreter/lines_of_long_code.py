import sys

seen = []
exec("a = 1\n\nseen.append(sys._getframe().f_lineno)\n" * 400)
print(seen == list(range(3, 1201, 3)))

try:
    exec("__conditional_annotations__ = 0\nx: int", {})
except TypeError:
    print("TypeError")
