# Tasks are listed without being kept alive, and what is lost is reported.
import asyncio
import gc


async def fail():
    raise ValueError("lost")


async def wait(future):
    return await future


async def main():
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(lambda loop, details: print("reported:", details["message"], len(asyncio.all_tasks(loop))))
    future = loop.create_future()
    tasks = [asyncio.create_task(wait(future), name=name) for name in "abc"]
    await asyncio.sleep(0)
    print(sorted(task.get_name() for task in asyncio.all_tasks()), len(future._asyncio_awaited_by))
    future.set_result((1, 2))
    print(await asyncio.gather(*tasks), len(asyncio.all_tasks()))

    asyncio.create_task(wait(loop.create_future()))
    await asyncio.sleep(0)
    gc.collect()
    asyncio.create_task(fail())
    await asyncio.sleep(0)
    gc.collect()
    print(len(asyncio.all_tasks()))

    task = asyncio.create_task(asyncio.sleep(60))
    await asyncio.sleep(0)
    task.cancel("enough")
    try:
        await task
    except asyncio.CancelledError as error:
        print(error.args, task.cancelled(), task.cancelling())

    eager = asyncio.Task(wait(future), loop=loop, eager_start=True)
    print(eager.done(), eager.result(), eager.get_coro())
    print(await asyncio.to_thread(asyncio.current_task, loop) in (None, asyncio.current_task()))


asyncio.run(main())
