"""Children: forked, spawned, and failing to start."""
import os
import subprocess

reader, writer = os.pipe()
os.register_at_fork(after_in_child=lambda: os.write(writer, b"hook "))
child = os.fork()
if child == 0:
    os.write(writer, b"child")
    os._exit(3)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), os.read(reader, 100))

script = 'read line; echo "$line $WORD $PWD"; echo oops >&2; exit 2'
result = subprocess.run(["/bin/sh", "-c", script], input="in\n", env={"WORD": "env"}, cwd="/", capture_output=True, text=True)
print(result.returncode, repr(result.stdout), repr(result.stderr))

for options in ({"args": ["/no/such/program"]}, {"args": ["/bin/sh"], "cwd": "/no/such/folder"}):
    try:
        subprocess.run(**options)
    except FileNotFoundError as error:
        print(error)

parent = os.getpid()
if (child := os.fork()) == 0:
    os._exit(os.getpid() == int(os.readlink("/proc/self")) != parent)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), os.getpid() == parent)
