# A range costs no object, and small ints stay tagged.
def sum_of_squares(limit):
    total = 0
    for number in range(limit):
        total += number * number
    return total


print(sum_of_squares(100))
