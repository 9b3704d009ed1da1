# The generator and the sum over it become one loop.
def odd_total(numbers):
    return sum(number for number in numbers if number & 1)


for _ in range(12):
    total = odd_total([1, 2, 3, 4, 5])
print(total)
