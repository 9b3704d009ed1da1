"""Prices orders on a local Spark, once with each Python as the workers', and checks that the results agree.

    python3.14 -m pip install pyspark       # Spark also needs Java 17 or later
    python3.14 orders.py python3.14 keelback

The driver stays CPython. The classes and closures below exist only in it, so Spark ships them to the workers as
bytecode. Outside this example, choosing the workers' Python is all there is to do: PYSPARK_PYTHON=keelback.
"""

import argparse
import enum
import os
import platform
import random
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pyspark import SparkConf, SparkContext

PARTITIONS = 8


class Region(enum.Enum):
    NORTH = "north"
    SOUTH = "south"
    ISLANDS = "islands"


@dataclass(slots=True)
class Line:
    unit_cents: int
    quantity: int

    @property
    def cents(self) -> int:
        return self.unit_cents * self.quantity


@dataclass(slots=True)
class Order:
    region: Region
    lines: list[Line]


class Rule(ABC):
    @abstractmethod
    def apply(self, order: Order, cents: int) -> int: ...


class BulkDiscount(Rule):
    def __init__(self, least: int, percent: int) -> None:
        self.least, self.percent = least, percent

    def apply(self, order: Order, cents: int) -> int:
        return cents - sum(line.cents * self.percent // 100 for line in order.lines if line.quantity >= self.least)


class Shipping(Rule):
    def apply(self, order: Order, cents: int) -> int:
        return cents + (0 if cents > 20_000 else 495)


class IslandShipping(Shipping):
    def apply(self, order: Order, cents: int) -> int:
        return super().apply(order, cents) + (900 if order.region is Region.ISLANDS else 0)


def make_orders(seed: int, count: int) -> Iterator[Order]:
    chance, regions = random.Random(seed), list(Region)
    for _ in range(count):
        lines = [Line(chance.randrange(50, 5000), chance.randrange(1, 20)) for _ in range(chance.randrange(1, 9))]
        yield Order(chance.choice(regions), lines)


def pricer(*rules: Rule) -> Callable[[Order], tuple[str, int]]:
    def price(order: Order) -> tuple[str, int]:
        cents = sum(line.cents for line in order.lines)
        for rule in rules:
            cents = rule.apply(order, cents)
        return order.region.value, cents

    return price


def run_job(python: str, orders: int) -> list[tuple[str, int]]:
    os.environ["PYSPARK_PYTHON"] = python
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    with SparkContext("local[*]", "orders", conf=SparkConf().setAll(list(settings.items()))) as spark:
        seeds = spark.parallelize(range(PARTITIONS), PARTITIONS)
        price = pricer(BulkDiscount(10, 5), BulkDiscount(15, 3), IslandShipping())

        def revenue(count: int) -> list[tuple[str, int]]:
            prices = seeds.flatMap(lambda seed: make_orders(seed, count // PARTITIONS)).map(price)
            return sorted(prices.reduceByKey(lambda left, right: left + right).collect())

        # The first jobs start the workers and warm up the JVM, so they are not timed.
        workers = seeds.map(lambda _: platform.python_implementation()).first()
        revenue(1000)
        start = time.perf_counter()
        result = revenue(orders)
        print(f"{workers:9} {time.perf_counter() - start:6.2f} s  {result}")
        return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pythons", nargs="+", metavar="PYTHON", help="a command for the workers")
    parser.add_argument("--orders", type=int, default=4_000_000, help="default: %(default)s")
    options = parser.parse_args()
    first, *others = [run_job(python, options.orders) for python in options.pythons]
    if any(other != first for other in others):
        sys.exit("The results differ.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
