"""Numbers of every type, and the modules for them."""

import cmath
import math
import statistics
from decimal import Decimal
from fractions import Fraction
from random import Random

from operations import Inputs, Operations


def drawn(seed: int, count: int) -> list[float]:
    generator = Random(seed)
    return [generator.random() for _ in range(count)]


def shuffled(items: list[int]) -> list[int]:
    copy = items[:]
    Random(len(items)).shuffle(copy)
    return copy


def operations(size: int) -> Operations:
    inputs = Inputs(size)
    numbers, floats, lists = inputs.scalars(), inputs.floats(), inputs.number_lists()
    digits, float_texts = [str(n) for n in numbers], [repr(x) for x in floats]
    bigs = [(inputs.random.getrandbits(24 * size), inputs.random.getrandbits(12 * size) | 1) for _ in inputs.batch]
    big_texts = [str(a) for a, _ in bigs]
    complexes, prices = [complex(x, 1) for x in floats], [f"{x:.2f}" for x in floats]
    decimals, fractions = [Decimal(price) for price in prices], [Fraction(n, 360) for n in numbers[:200]]
    rate, cent = Decimal("1.0825"), Decimal("0.01")
    thirds, bell = [d / 3 for d in decimals], statistics.NormalDist()
    return {
        "int arithmetic": lambda: [(n * 3 + 7) % 1000 - n // 9 for n in numbers],
        "int bits": lambda: [(n << 3 ^ n >> 2) & 0xFFFF for n in numbers],
        "int 64-bit hashing": lambda: [n * 0x9E3779B97F4A7C15 & 0xFFFFFFFFFFFFFFFF for n in numbers],
        "int power": lambda: [n**2 for n in numbers],
        "int divmod": lambda: [divmod(n, 60) for n in numbers],
        "int modular power": lambda: [pow(n, 65537, 1_000_003) for n in numbers],
        "int.bit_length": lambda: [n.bit_length() for n in numbers],
        "int to text": lambda: [str(n) for n in numbers],
        "int from text": lambda: [int(text) for text in digits],
        "int from a float": lambda: [int(x) for x in floats],
        "abs": lambda: [abs(n - 5000) for n in numbers],
        "big int add": lambda: [a + b for a, b in bigs],
        "big int multiply": lambda: [a * b for a, b in bigs],
        "big int multiply by small": lambda: [a * 12345 for a, _ in bigs],
        "big int divide": lambda: [a // b for a, b in bigs],
        "big int shift": lambda: [a >> 37 for a, _ in bigs],
        "big int and": lambda: [a & b for a, b in bigs],
        "big int gcd": lambda: [math.gcd(a, b) for a, b in bigs],
        "big int to text": lambda: [str(a) for a, _ in bigs],
        "big int from text": lambda: [int(text) for text in big_texts],
        "big int hash": lambda: [hash(a) for a, _ in bigs],
        "float arithmetic": lambda: [x * 1.5 + x / 3 - 2 for x in floats],
        "float power": lambda: [x**1.5 for x in floats],
        "float modulo": lambda: [x % 7.5 for x in floats],
        "float to text": lambda: [repr(x) for x in floats],
        "float from text": lambda: [float(text) for text in float_texts],
        "float round": lambda: [round(x) for x in floats],
        "float round to places": lambda: [round(x, 2) for x in floats],
        "complex arithmetic": lambda: [z * z + z for z in complexes],
        "complex abs": lambda: [abs(z) for z in complexes],
        "cmath.sqrt": lambda: [cmath.sqrt(z) for z in complexes],
        "math.sqrt": lambda: [math.sqrt(x) for x in floats],
        "math.sin": lambda: [math.sin(x) for x in floats],
        "math.log": lambda: [math.log(x) for x in floats],
        "math.floor": lambda: [math.floor(x) for x in floats],
        "math.hypot": lambda: [math.hypot(x, 3.0) for x in floats],
        "math.isqrt": lambda: [math.isqrt(n) for n in numbers],
        "math.gcd": lambda: [math.gcd(n, 360360) for n in numbers],
        "math.fsum": lambda: [math.fsum(items) for items in lists],
        "math.factorial": lambda: [math.factorial(size + n % 8) for n in numbers[:20]],
        "random.random": lambda: [drawn(n, 100 + size) for n in numbers[:4]],
        "random.shuffle": lambda: [shuffled(items) for items in lists[:4]],
        "Decimal from text": lambda: [Decimal(price) for price in prices],
        "Decimal add": lambda: [d + rate for d in decimals],
        "Decimal multiply": lambda: [d * rate for d in decimals],
        "Decimal multiply and round": lambda: [d * d for d in thirds],
        "Decimal divide": lambda: [d / rate for d in decimals],
        "Decimal compare": lambda: [d < rate for d in decimals],
        "Decimal.quantize": lambda: [d.quantize(cent) for d in thirds],
        "Decimal to text": lambda: [str(d) for d in decimals],
        "Decimal format": lambda: [f"{d:,.1f}" for d in decimals],
        "Decimal.sqrt": lambda: [d.sqrt() for d in decimals[:50]],
        "Decimal.ln": lambda: [d.ln() for d in decimals[:20]],
        "Fraction arithmetic": lambda: [f * f + f for f in fractions],
        "statistics.stdev": lambda: [statistics.stdev(items) for items in lists[:8]],
        "NormalDist.inv_cdf": lambda: [bell.inv_cdf(n / 1e6) for n in numbers],
    }
