import decimal
from decimal import Context, Decimal as D, localcontext
from fractions import Fraction

def show(context, name, *operands):
    context.clear_flags()
    result = getattr(context, name)(*map(D, operands))
    print(name, result, [signal.__name__ for signal, is_set in context.flags.items() if is_set])

for precision in (3, 28, 60):
    context = Context(prec=precision, Emax=99, Emin=-99, traps=[])
    for name in ("add", "multiply", "divide", "remainder_near", "power", "quantize"):
        show(context, name, "99999999999999999999.5", "0.07")
    for name in ("sqrt", "exp", "ln", "log10", "next_plus"):
        show(context, name, "2.50")
    show(context, "add", "1", "-1E-999999")
    show(context, "power", "4", "0.5")
    show(context, "power", "-0.1", "900900000009")
    show(context, "exp", "1E+30")

widest = Context(prec=decimal.MAX_PREC)
show(widest, "divide", 1, 1024)
show(widest, "sqrt", "6.25")
try:
    widest.divide(1, 3)
except MemoryError:
    print("no memory")

print([D("-2.5").to_integral(getattr(decimal, name)) for name in sorted(dir(decimal)) if name.startswith("ROUND")])
print([format(D("-1234.565"), spec) for spec in ("", ",.2f", "012,.1f", "0=12,", ".2e", "^12.1%", ".2g")])
print(D(0.1), D(" 1_0 "), D((1, (1, 2), -1)), hash(D("0.25")) == hash(0.25), D("0.5") == Fraction(1, 2))

with localcontext(prec=2) as context:
    context.traps[decimal.Inexact] = True
    try:
        D(1) / 3
    except decimal.Inexact as error:
        print(repr(error))
print(decimal.getcontext().prec)
