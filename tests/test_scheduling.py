import asyncio
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parevo import ParevoError
from parevo.scheduling.batcher import Limits
from parevo.scheduling.scheduler import Scheduler
from parevo.scheduling.tasks import Lazy, gather, in_order


class Gated:
    """A back end that records its batches, and holds each until it is let through."""

    def __init__(self):
        self.batches, self.entered, self.gate = [], asyncio.Event(), asyncio.Event()

    async def run(self, items):
        self.batches.append(items)
        self.entered.set()
        await self.gate.wait()
        return [item * 2 for item in items]


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


@given(
    requests=st.lists(st.tuples(st.integers(1, 60), st.integers(0, 4), st.booleans()), max_size=60),
    limits=st.builds(
        Limits,
        tokens=st.integers(1, 200),
        items=st.integers(1, 9),
        queue=st.integers(1, 20),
        window=st.integers(1, 20),
        isolate=st.just(True),
    ),
    threads=st.integers(1, 3),
    cached=st.sampled_from([0, 2, 100]),
)
def test_every_caller_gets_its_own_answer_within_the_limits(requests, limits, threads, cached):
    batches = []

    def run(items):
        batches.append(items)
        if any(item % 7 == 0 for item in items):
            raise ValueError("a multiple of seven")
        return [-item for item in items]

    async def scenario():
        scheduler = Scheduler(threads, cached)
        batcher = scheduler.batcher("stage", run, limits, cost=lambda item: item)
        stage = scheduler.memo("stage", batcher)
        tasks = []
        for item, pause, cancelled in requests:
            tasks.append(asyncio.create_task(stage(item)))
            for _ in range(pause):
                await asyncio.sleep(0)
                assert batcher.queued <= limits.queue
            if cancelled:
                tasks[-1].cancel()
        results = await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 30)
        await scheduler.close()
        assert scheduler.workers.idle == threads
        return results

    for (item, _, cancelled), result in zip(requests, asyncio.run(scenario()), strict=True):
        if not (cancelled and isinstance(result, asyncio.CancelledError)):
            assert isinstance(result, ValueError) if item % 7 == 0 else result == -item
    for batch in batches:
        assert len(batch) <= limits.items
        assert len(batch) == 1 or max(batch) * len(batch) <= limits.tokens


async def test_a_lone_request_goes_at_once_and_later_ones_batch_by_length():
    backend = Gated()
    batcher = Scheduler(1).batcher("stage", backend.run, Limits(tokens=100), cost=lambda item: item)
    first = asyncio.create_task(batcher(1))
    await backend.entered.wait()
    others = [asyncio.create_task(batcher(item)) for item in (10, 50, 11, 49, 12)]
    await settle()
    backend.gate.set()
    await asyncio.gather(first, *others)
    assert backend.batches == [[1], [10, 11, 12], [50, 49]]


async def test_identical_requests_merge_and_results_are_cached_within_a_bound():
    backend, scheduler = Gated(), Scheduler(1, cached_results=2)
    backend.gate.set()
    stage = scheduler.memo("stage", scheduler.batcher("stage", backend.run, Limits()))
    assert await asyncio.gather(stage(1), stage(1), stage(1)) == [2, 2, 2]
    for item in (1, 2, 3, 1):
        await stage(item)
    assert backend.batches == [[1], [2], [3], [1]]
    assert scheduler.stats()["stage"].items() >= {"merged": 2, "cache_hits": 1, "computed": 4}.items()


async def test_work_is_dropped_only_when_its_last_caller_leaves():
    backend, scheduler = Gated(), Scheduler(1)
    stage = scheduler.memo("stage", scheduler.batcher("stage", backend.run, Limits()))
    running = asyncio.create_task(stage(1))
    await backend.entered.wait()
    leaves, stays, alone = (asyncio.create_task(stage(item)) for item in (2, 2, 3))
    await settle()
    leaves.cancel()
    alone.cancel()
    await settle()
    backend.gate.set()
    assert await asyncio.gather(running, stays) == [2, 4]
    assert backend.batches == [[1], [2]]
    assert scheduler.stats()["stage"]["dropped"] == 1


async def test_a_failure_is_not_cached():
    answers = [ValueError("once"), "fine"]
    scheduler = Scheduler(1)
    stage = scheduler.memo("stage", scheduler.batcher("stage", lambda _: [answers.pop(0)], Limits()))
    with pytest.raises(ValueError, match="once"):
        await stage("x")
    assert await stage("x") == "fine"


@pytest.mark.parametrize("error", [StopIteration, SystemExit, asyncio.CancelledError])
async def test_awkward_exceptions_reach_the_caller(error):
    def run(_):
        raise error

    with pytest.raises(ParevoError):
        await asyncio.wait_for(Scheduler(1).batcher("stage", run, Limits())(1), 30)


async def test_a_short_answer_fails_instead_of_hanging():
    with pytest.raises(ParevoError, match="got 0 results"):
        await Scheduler(1).batcher("stage", lambda _: [], Limits())(1)


async def test_closing_fails_running_queued_and_waiting_callers():
    backend, scheduler = Gated(), Scheduler(1)
    batcher = scheduler.batcher("stage", backend.run, Limits(items=1, queue=2))
    tasks = [asyncio.create_task(batcher(item)) for item in range(5)]
    await backend.entered.wait()
    await scheduler.close()
    assert [str(error) for error in await asyncio.gather(*tasks, return_exceptions=True)] == [
        "The engine is closed."
    ] * 5


async def test_stages_overlap_within_one_budget_of_threads():
    meeting, threads = threading.Barrier(2, timeout=30), set()

    def run(items):
        threads.add(threading.get_ident())
        meeting.wait()
        return items

    scheduler = Scheduler(2)
    stages = [scheduler.batcher(name, run, Limits()) for name in "abcd"]
    assert await asyncio.gather(*(stage(1) for stage in stages)) == [1] * 4
    assert len(threads) == 2


async def test_a_busy_stage_does_not_starve_another():
    order, scheduler = [], Scheduler(1)
    busy, other = (scheduler.batcher(name, lambda xs: order.extend(xs) or xs, Limits(items=1)) for name in "ab")
    await asyncio.gather(*(busy(item) for item in range(50)), other("other"))
    assert order.index("other") <= 2


async def test_a_failure_cancels_the_work_beside_it():
    async def fail():
        raise ValueError

    waiting = asyncio.ensure_future(asyncio.Event().wait())
    with pytest.raises(ValueError):
        await gather([waiting, fail()])
    assert waiting.cancelled()


async def test_in_order_keeps_the_order_and_the_bound():
    running, most = 0, 0

    async def work(item):
        nonlocal running, most
        running += 1
        most = max(most, running)
        for _ in range(10 - item):
            await asyncio.sleep(0)
        running -= 1
        return item

    assert [item async for item in in_order(work, range(10), 3)] == list(range(10))
    assert most == 3


async def test_a_lazy_value_outlives_an_impatient_caller():
    made, ready = [], asyncio.Event()

    async def make():
        made.append(1)
        await ready.wait()
        return "value"

    lazy = Lazy(make)
    impatient = asyncio.create_task(lazy())
    await settle()
    impatient.cancel()
    ready.set()
    assert (await lazy(), await lazy(), made) == ("value", "value", [1])
