import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import kinlink as kl
from kinlink.core.parallel import checkpoint, lazy_map, parallel_map, running, worker_count


def test_large_tasks_run_one_at_a_time_with_all_threads():
    def task():
        return threading.get_ident(), worker_count()

    with running(workers=4):
        assert {count for _, count in lazy_map([task] * 5)} == {2}
        assert [count for _, count in set(lazy_map([task] * 5, are_large=True))] == [4]


def test_results_and_progress_come_in_order():
    heard = []
    with running(workers=3, progress=lambda *news: heard.append(news)):
        assert parallel_map(abs, [-3, -2, -1], "Stage") == [3, 2, 1]
    assert heard == [("Stage", 1, 3), ("Stage", 2, 3), ("Stage", 3, 3)]


def test_an_interrupt_ends_the_tasks_that_are_running():
    started, ended = threading.Event(), threading.Event()

    def task(item):
        if item == 0:
            started.wait(30)
            raise KeyboardInterrupt
        started.set()
        try:
            while not ended.wait(0.001):
                checkpoint()
        finally:
            ended.set()

    with running(workers=2), pytest.raises(KeyboardInterrupt):
        parallel_map(task, [0, 1])
    stopped_by_itself = ended.wait(30)
    ended.set()
    assert stopped_by_itself


@pytest.mark.parametrize("workers", [0, -1, 1.5])
def test_a_bad_number_of_workers_is_refused(workers):
    with pytest.raises(kl.InvalidOption, match="workers"):
        kl.track([], workers=workers)


@pytest.mark.parametrize("how", ["map", "lazy", "executor"])
def test_no_task_runs_on_after_a_failure(how):
    began, under_way = threading.Event(), []

    def task(place):
        if place == 0:
            began.wait(5)
            return 1 / (how != "map")
        under_way.append(place)
        began.set()
        time.sleep(0.2)
        return under_way.remove(place)

    with ThreadPoolExecutor(2) as executor:
        with pytest.raises(ZeroDivisionError), running(workers=2):
            if how == "map":
                parallel_map(task, range(9))
            results = lazy_map((partial(task, n) for n in range(9)), executor if how == "executor" else None)
            next(results) / 0
        assert began.is_set() and under_way == []
