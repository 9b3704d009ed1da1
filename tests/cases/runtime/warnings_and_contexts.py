import contextvars
import warnings


def deprecated():
    warnings.warn("old", DeprecationWarning, stacklevel=2)


for action in ["default", "always", "once", "ignore"]:
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter(action)
        for _ in range(2):
            deprecated()
        deprecated()
    print(action, [(str(each.message), each.lineno) for each in seen])

with warnings.catch_warnings(action="error"):
    try:
        deprecated()
    except DeprecationWarning as error:
        print(repr(error))


async def forgotten():
    pass


with warnings.catch_warnings(record=True, action="always") as seen:
    forgotten()
print([str(each.message) for each in seen])

variable = contextvars.ContextVar("variable", default=0)
with variable.set(1) as token:
    copy = contextvars.copy_context()
    copy.run(variable.set, 2)
    print(variable.get(), copy[variable], token.old_value)
print(variable.get(), copy[variable], variable in contextvars.Context())
