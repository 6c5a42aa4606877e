import pytest


@pytest.mark.parametrize("n", [1, 2], ids=["one", "a::b [two]"])
def test_sort(benchmark, n):
    benchmark(sorted, range(n))


class TestGroup:
    def test_plain(self, benchmark):
        benchmark(sorted, range(9))
