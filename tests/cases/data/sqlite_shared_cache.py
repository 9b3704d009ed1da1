"""Connections that share a cache wait for each other without holding up a thread that is in a callback."""

import sqlite3, threading, time

def connect():
    return sqlite3.connect("file:shared?mode=memory&cache=shared", uri=True, check_same_thread=False, autocommit=True)

def meanwhile(name, act):
    entered = threading.Event()
    def dawdle(value):
        entered.set()
        time.sleep(0.03)
        return value
    slow.create_function("dawdle", 1, dawdle)
    thread = threading.Thread(target=lambda: slow.execute("select dawdle(x) from t limit 1").fetchall())
    thread.start()
    entered.wait()
    act()
    thread.join()
    print(name)

slow, other = connect(), connect()
slow.executescript("create table t(x); insert into t values (x'0102'), (2), (3)")

cursors = [other.execute("select x from t")]
meanwhile("dropped a cursor", cursors.clear)
meanwhile("closed a cursor", other.execute("select x from t").close)
meanwhile("finished a cursor", other.execute("select x from t").fetchall)
meanwhile("closed a blob", other.blobopen("t", "x", 1, readonly=True).close)
blobs = [other.blobopen("t", "x", 1, readonly=True)]
meanwhile("dropped a blob", blobs.clear)
unfinished = other.execute("select x from t")
meanwhile("closed a connection", lambda: (unfinished.close(), other.close()))

# No reader is left to lock the table.
slow.execute("drop table t")
slow.close()
