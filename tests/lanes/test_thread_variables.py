import os

import pytest

from abtest.lanes.thread_variables import clashes, with_counts
from tests.conftest import abtest


def test_counts_that_the_user_has_not_set_are_the_lanes():
    variables = with_counts({"MKL_NUM_THREADS": "3"}, {}, cores=4)
    assert (variables["OMP_NUM_THREADS"], variables["MKL_NUM_THREADS"]) == ("4", "3")


@pytest.mark.parametrize(("given", "followed"), [("2", "2"), ("2,1", "2"), ("", "4"), ("x", "4")])
def test_blas_follows_the_users_openmp_count(given, followed):
    variables = with_counts({}, {"OMP_NUM_THREADS": given}, cores=4)
    assert (variables["OMP_NUM_THREADS"], variables["OPENBLAS_NUM_THREADS"]) == (given, followed)


def test_only_an_inherited_count_that_is_not_the_lanes_gets_a_warning():
    assert "OMP_NUM_THREADS=8 is set" in clashes({"OMP_NUM_THREADS": "8"}, {}, 1)[0]
    assert not clashes({"OMP_NUM_THREADS": "8"}, {}, 8)
    assert not clashes({"OMP_NUM_THREADS": "8"}, {"OMP_NUM_THREADS": "2"}, 1)


def test_workers_get_the_users_variables_and_none_for_the_allocator(sides):
    binding = {"OMP_PROC_BIND": "close", "OMP_PLACES": "cores", "OMP_WAIT_POLICY": "passive"}
    malloc = sorted(name for name in os.environ if name.startswith("MALLOC_"))
    setup = (
        f"import os, lib; assert {binding!r}.items() <= os.environ.items()\n"
        f"assert sorted(n for n in os.environ if n.startswith('MALLOC_')) == {malloc!r}"
    )
    done = abtest(*sides, "--setup", setup, "--stmt", "lib.steady()", "--json", "-", **binding)
    assert done.cases["stmt"]["verdict"] == "unchanged"
