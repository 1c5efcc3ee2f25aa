import asyncio

from kubeproof.faults.write_limit import WriteLimit


async def most_at_once(limit, writes):
    inside, counts = set(), []

    async def write(number):
        async with limit.place():
            inside.add(number)
            counts.append(len(inside))
            await asyncio.sleep(0)
            inside.remove(number)

    await asyncio.gather(*map(write, range(writes)))
    assert len(counts) == writes
    return max(counts)


def test_a_burst_passes_whole_and_a_few_at_a_time():
    assert asyncio.run(most_at_once(WriteLimit(3, seconds=600), 50)) == 3


def test_a_write_that_waits_for_another_gives_up_its_place_once():
    async def nest():
        limit = WriteLimit(1, seconds=0.01)
        async with asyncio.timeout(20), limit.place(), limit.place():
            pass
        limit._seconds = 600
        return await most_at_once(limit, 5)

    assert asyncio.run(nest()) == 1
