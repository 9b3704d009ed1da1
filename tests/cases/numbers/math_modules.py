"""math, cmath, _random and the hashes."""
import _blake2, _md5, _random, _sha1, _sha2, _sha3, cmath
from math import *


def show(source):
    try:
        print(source, "->", repr(eval(source)))
    except Exception as error:
        print(source, "raises", type(error).__name__, error)


for source in """
sqrt(-1); log(10**400) // 1; log(0); log(8, 2); exp(1000); acos(2); floor(-1e20); ceil(0.5); trunc([]); ldexp(1, -10**20)
fsum([1e100, 1.0, -1e100]); sumprod([0.1] * 10, [1] * 10); sumprod([1], []); prod(range(1, 25)); hypot(3, 4, 12)
factorial(25); comb(100, 50); perm(10**20, 2); isqrt(10**40 - 1); gcd(); gcd(-12, 2**70); lcm(4, 6, 10); comb(-1, 1)
cmath.sqrt(-4); cmath.polar(1j); cmath.log(0); cmath.isclose(1j, 1.0000000001j)
_random.Random(2**40).random(); _random.Random(-5).getrandbits(100); _random.Random(1.5).getrandbits(33)
_md5.md5(b'a').hexdigest(); _sha1.sha1(b'a').hexdigest(); _sha2.sha224(b'a').copy().hexdigest(); _sha2.sha512('a')
_sha3.sha3_256(b'a').hexdigest(); _sha3.shake_128(b'a').hexdigest(5); _blake2.blake2s(b'a', key=b'k', digest_size=8).digest()
""".replace("\n", ";").split(";"):
    if source:
        show(source.strip())
