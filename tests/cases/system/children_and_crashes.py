import subprocess, sys, syslog


def run(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)


def setting(path):
    return [line for line in open(path) if line.startswith("THP_enabled")]


# Whether huge pages are allowed is inherited, so starting an interpreter must not change it.
import os
print(setting("/proc/self/status") == setting(f"/proc/{os.getppid()}/status"))

child = run("import faulthandler; faulthandler.enable(); faulthandler._sigsegv()")
print(child.returncode, child.stderr.splitlines()[0], "C stack trace" in child.stderr, "Binary file" in child.stderr)

# With every priority but one masked, nothing reaches the system's log.
syslog.openlog("name", syslog.LOG_PID)
syslog.setlogmask(syslog.LOG_MASK(syslog.LOG_EMERG))
events = []
sys.addaudithook(lambda event, arguments: event.startswith("syslog.") and events.append((event, arguments)))
syslog.syslog("%n%s")
syslog.closelog()
print(events, syslog.setlogmask(0), syslog.LOG_UPTO(syslog.LOG_ERR))

calls = []
sys.setprofile(lambda frame, event, argument: event == "call" and calls.append(frame.f_code.co_name))
sys.audit("unseen by the profiler")
sys.setprofile(None)
print(calls)
