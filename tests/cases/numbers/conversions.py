"""Constructors, formats and their errors."""


def show(source):
    try:
        print(source, "->", repr(eval(source)))
    except Exception as error:
        print(source, "raises", type(error).__name__, error)


class Whole(int):
    pass


for source in """
int(' -0x_fF ', 0); int('١٢٣'); int(b'1_000'); int('010', 0); int('1__0'); int(1, 2); int([]); int(1e22); int(1e999)
len(str(10**4299)); str(10**4300); 1 << 2**62; 1 << 2**100; (-1) ** 10**30; 2 ** -1; 0 ** -1; pow(3, -1, 7); pow(2, -1, 4)
type(+Whole(3)); type(Whole.from_bytes(b'a')); True & True; True & 1; (256).to_bytes(); format(-255, '#010_x')
float('1_0.5e-1'); float(' -InF '); float('x'); float(10**400); round(2.675, 2); round(2.5); round(-0.4, 0); 7.5 // -2
-7.5 % 2; (-8.0) ** 0.5; 1e300 ** 2; 2**53 + 1 > 2.0**53; (0.1).as_integer_ratio(); float.fromhex((0.1).hex())
complex('(1-2j)'); complex(-0.0, -0.0); complex('1', 2); complex(1, -0.0) * 2; (1+2j) / (3-4j); 1j ** 2; 1j < 2j
format(1.5-2j, '>12.2f'); hash(3+0j) == hash(3); 1 / complex(1e999, 1)
""".replace("\n", ";").split(";"):
    if source:
        show(source.strip())
