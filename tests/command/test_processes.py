"""Work on several cores, with each way to start a process."""

import multiprocessing

from support import CommandTest

PROGRAM = """
    import concurrent.futures, dataclasses, multiprocessing, sys
    from multiprocessing import shared_memory

    @dataclasses.dataclass
    class Square:
        side: int
        def area(self): return self.side ** 2

    def share(queue, total, names, block):
        with total.get_lock():
            total.value += 5
        names["child"] = Square(2)
        block.buf[0] = 7
        queue.put(Square(3))

    if __name__ == "__main__":
        context = multiprocessing.get_context(sys.argv[1])
        with context.Pool(2) as pool:
            print(pool.map(Square.area, map(Square, range(4))))
        with concurrent.futures.ProcessPoolExecutor(2, context) as pool:
            print(pool.submit(Square, 4).result(), repr(pool.submit(int, None, 2).exception())[:9])
        with context.Manager() as manager:
            block = shared_memory.SharedMemory(create=True, size=1)
            shared = queue, total, names, _ = context.Queue(), context.Value("i", 1), manager.dict(), block
            child = context.Process(target=share, args=shared)
            child.start()
            print(queue.get(), child.join(), child.exitcode, total.value, dict(names), block.buf[0])
            block.close()
            block.unlink()
"""
EXPECTED = """[0, 1, 4, 9]
Square(side=4) TypeError
Square(side=3) None 0 6 {'child': Square(side=2)} 7
"""


class Processes(CommandTest):
    def test_every_start_method(self):
        self.assertCountEqual(multiprocessing.get_all_start_methods(), ["fork", "forkserver", "spawn"])
        for method in multiprocessing.get_all_start_methods():
            with self.subTest(method):
                self.assertEqual(self.python(self.write("work.py", PROGRAM), method), EXPECTED)
