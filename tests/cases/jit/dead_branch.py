# The strings' branch cannot be taken for the numbers, but its test does not fold, so their facts contradict each other.

def describe(first, second):
    if isinstance(first, str) and isinstance(second, str):
        return first == second, first < second, first + second
    return first == second, first < second, first + second

def run(numbers):
    return [describe(number & -2, number | 1) for number in numbers]

for _ in range(3000):
    words = describe("keel", "back")
    results = run([5, 1 << 70, -(1 << 90)])
print(words, results)
