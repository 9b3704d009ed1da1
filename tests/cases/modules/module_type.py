from types import ModuleType


def attempt(action):
    try:
        print(action())
    except Exception as error:
        print(type(error).__name__, error)


module = ModuleType('made', 'Its text.')
print(module, vars(module), dir(module))
attempt(lambda: module.absent)
attempt(lambda: ModuleType.__new__(ModuleType).absent)
attempt(lambda: setattr(module, '__dict__', {}))
module.__getattr__ = str.upper
module.__dir__ = lambda: ['b', 'a']
print(module.absent, dir(module))

print(module.__annotate__, module.__annotations__)
module.__annotate__ = lambda format: {'x': format}
print(module.__annotations__)
del module.__annotations__
attempt(lambda: delattr(module, '__annotations__'))
attempt(lambda: setattr(module, '__annotate__', 1))


class Lively(ModuleType):
    @property
    def answer(self):
        return 42


module.__class__ = Lively
print(module.answer, module.other)
