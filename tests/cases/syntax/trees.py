import ast
import copy
import warnings

tree = ast.parse("def f(a, *, b=1):\n    return f'{a!r}' + b\n")
print(ast.dump(tree, include_attributes=True))
print(tree, ast.Dict.__doc__, ast.arg._field_types)


class Double(ast.NodeTransformer):
    def visit_Constant(self, node):
        return ast.copy_location(ast.Constant(node.value * 2), node)


print(eval(compile(Double().visit(ast.parse("1 + 2, 'a'", mode="eval")), "<tree>", "eval")))
print(ast.dump(ast.parse("'%s!' % (__debug__,)", optimize=1)))
print(ast.dump(copy.deepcopy(ast.Call(ast.Name("f"))), show_empty=True), copy.replace(ast.Name("a"), id="b"))

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    ast.Name(colour=1)
print(*(warning.message for warning in caught), sep="\n")

for body in [
    ast.Name("a", ast.Store()),
    ast.Constant([]),
    ast.Tuple([None]),
    ast.Tuple(1),
    ast.BinOp(None, ast.Add(), None),
    ast.Pass(),
]:
    try:
        compile(ast.fix_missing_locations(ast.Expression(body)), "<tree>", "eval")
    except (TypeError, ValueError) as error:
        print(type(error).__name__, error)
