"""sqlite3: values, transactions, callbacks, and what a callback or another thread can do to a running query."""
import sqlite3
import threading


def failure(call, *args):
    try:
        call(*args)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


db = sqlite3.connect(":memory:", check_same_thread=False, detect_types=sqlite3.PARSE_COLNAMES)
db.execute("create table t(id integer primary key, v)")
values = [None, -(2**63), 1.5, "a\0é", b"", b"\xff", True]
print(db.executemany("insert into t(v) values(?)", zip(values)).rowcount, db.in_transaction)
print([v for (v,) in db.execute("select v from t")])
db.commit()
print(failure(db.execute, "select ?", (2**63,)))
print(failure(db.execute, "insert into t values(1, 0)"))
print(db.execute("pragma foreign_keys").fetchone())
print(db.execute("select sqrt(16), ceil(2), floor(-2.5), log(100), log(2, 8), ln(0), pow('a', 2), mod(7, 4)").fetchone())

# A cached statement notices that its columns have changed.
for _ in range(2):
    print([column[0] for column in db.execute("select * from t").description])
    failure(db.execute, "alter table t add column w")

sqlite3.register_converter("loud", bytes.upper)
cursor = db.execute('select \'a\' as "x [loud]", 2 as Y')
cursor.row_factory = sqlite3.Row
row = cursor.fetchone()
print(dict(row), row["y"], row[::-1])


class Sum:
    total = 0

    def step(self, value):
        self.total += value

    def inverse(self, value):
        self.total -= value

    def value(self):
        return self.total

    finalize = value


db.create_window_function("add_up", 1, Sum)
window = "select add_up(id) over (order by id rows 1 preceding) from t"
print(db.execute(window).fetchall(), db.execute(window).fetchone(), db.execute("select add_up(id) from t where 0").fetchone())
db.create_collation("back", lambda a, b: (a < b) - (a > b))
print(db.execute("select 'a' union select 'b' order by 1 collate back").fetchall())
db.create_function("broken", 0, lambda: 1 / 0)
print(failure(db.execute, "select broken()"))

totals = []


def query():
    own = sqlite3.connect(":memory:")
    own.create_function("shared", 1, lambda id: db.execute(f"select {threading.get_ident()}, 2 * ?", (id,)).fetchone()[1])
    totals.append(sum(own.execute("select shared(?)", (id,)).fetchone()[0] for id in range(200)))
    own.close()


threads = [threading.Thread(target=query) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(totals)

with db.blobopen("t", "v", 6) as blob:
    blob[0] = 1
    print(blob.read(), failure(blob.write, b"x"))
copy = sqlite3.connect(":memory:")
copy.deserialize(db.serialize())
print(copy.execute("select count(*) from t").fetchone())
copy.close()
print(failure(copy.execute, "select 1"))
db.close()
