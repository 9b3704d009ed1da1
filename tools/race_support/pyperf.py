"""A stand-in for pyperf: runs a benchmark in this process for a fixed number of loops.

`race` times the whole process, so nothing is timed here. A young interpreter needs only
`sys.argv` and `time.perf_counter` to import this. The command line is

    run_benchmark.py loops=N [part=NAME] [OPTION=VALUE]...

where `part` picks one of the benchmarks that the script registers (default: all of them)
and each OPTION is one of the script's own, spelt as its argparse destination.
"""

import sys
from time import perf_counter  # noqa: F401 (the benchmarks call pyperf.perf_counter)

TYPE_CHECKING = False  # importing typing would add to every measurement
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable

_settings = {}
for _argument in sys.argv[1:]:
    _key, _value = _argument.split("=")
    _settings[_key] = _value


def python_implementation() -> str:
    return sys.implementation.name


class _Options:
    """Both the argument parser and the namespace that it returns."""

    def add_argument(
        self, name: str, default: object = None, type: "Callable[[str], object]" = str, **unused: object
    ) -> None:
        name = name.lstrip("-").replace("-", "_")
        setattr(self, name, type(_settings[name]) if name in _settings else default)


class Runner:
    def __init__(self, **unused: object) -> None:
        self.metadata: dict[str, object] = {}
        self.argparser = _Options()

    def parse_args(self) -> _Options:
        return self.argparser

    def bench_time_func(self, name: str, func: "Callable[..., object]", *args: object, **unused: object) -> None:
        if _settings.get("part", name) == name:
            func(int(_settings["loops"]), *args)
            print("race: finished", name)

    def bench_func(self, name: str, func: "Callable[..., object]", *args: object, **unused: object) -> None:
        def repeat(loops: int) -> None:
            for _ in range(loops):
                if func(*args) is False:  # how richards reports a wrong answer
                    raise AssertionError(name + " computed a wrong result")

        self.bench_time_func(name, repeat)

    def bench_async_func(
        self, name: str, func: "Callable[..., Awaitable[object]]", *args: object, **unused: object
    ) -> None:
        import asyncio

        async def repeat(loops: int) -> None:
            for _ in range(loops):
                await func(*args)

        self.bench_time_func(name, lambda loops: asyncio.run(repeat(loops)))
