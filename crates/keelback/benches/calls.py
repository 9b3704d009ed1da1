"""The Python half of the embedding benchmark."""


def add(a, b):
    return a + b


def greet(name):
    return "hello, " + name


def call_function(function, count):
    for n in range(count):
        function(n, 1)


def call_method(counter, count):
    for n in range(count):
        counter.add(n)
