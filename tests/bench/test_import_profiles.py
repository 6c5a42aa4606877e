from abtest.bench.profiling.imports import module_gains


def named(ref, new, change_s):
    return [(gain.name, gain.ref_s, gain.new_s) for gain in module_gains(ref, new, change_s)]


def test_a_slower_module_is_named_and_those_that_import_it_are_not():
    ref = {"app": 1, "app app.io": 2, "app app.io json": 4}
    assert named([ref], [ref | {"app app.io json": 9}], 5) == [("json", 4, 9)]


def test_a_dependency_that_comes_or_goes_is_named_as_a_whole():
    lean = {"app": 1}
    full = {"app": 1, "app big": 1, "app big big.a": 2, "app big big.a zlib": 3}
    assert named([lean], [full], 6) == [("big, imported by app", 0, 6)]
    assert named([full], [lean], -6) == [("big, imported by app", 6, 0)]


def test_a_module_that_is_only_imported_from_elsewhere_is_not_blamed():
    ref = {"app": 1, "app a": 1, "app a big": 50, "app b": 1}
    new = {"app": 3, "app a": 1, "app b": 1, "app b big": 50}
    assert named([ref], [new], 2) == [("app", 1, 3)]


def test_slow_runs_and_one_lucky_run_blame_nothing():
    ref = [{"app": 1, "app big": seconds} for seconds in (40, 50, 51)]
    new = [{"app": 6, "app big": seconds} for seconds in (50, 90, 80)]
    assert named(ref, new, 5) == [("app", 1, 6)]
