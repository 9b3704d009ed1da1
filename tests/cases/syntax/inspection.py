import io
import opcode
import symtable
import tokenize

for token in tokenize.generate_tokens(io.StringIO("if é:  # note\r\n\tf'{{{a:>2}' '''\n''' 1").readline):
    print(ascii(token))

function = symtable.symtable("def f(a):\n b = c\n return lambda: a", "<source>", "exec").lookup("f").get_namespace()
print(function.get_parameters(), function.get_locals(), function.get_globals(), function.get_children()[0].get_frees())

print(opcode.stack_effect(opcode.opmap["BUILD_TUPLE"], 3), opcode.opmap["LOAD_CONST"] in opcode.hasconst)
