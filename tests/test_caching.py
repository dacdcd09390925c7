import threading
from concurrent.futures import ThreadPoolExecutor

from lorebook.caching import cached_property


def test_two_objects_work_out_their_values_at_once_and_keep_them():
    both_inside = threading.Barrier(2, timeout=30)

    class Slow:
        @cached_property
        def value(self):
            both_inside.wait()
            return object()

    pair = [Slow(), Slow()]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda slow: slow.value, pair)) == [slow.value for slow in pair]
