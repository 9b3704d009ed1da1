import sys


async def task():
    pass


def make():
    return task()


for depth in 0, 2:
    sys.set_coroutine_origin_tracking_depth(depth)
    coroutine = make()
    print(coroutine.cr_origin and [place[1:] for place in coroutine.cr_origin])
    coroutine.close()
