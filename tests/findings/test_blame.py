"""From stacks to the functions to blame."""

import json
from pathlib import Path

import pytest

from abtest.bench.profiling.kernels import Kernel, blamed_kernels
from abtest.bench.profiling.sampler import Place, read_stacks
from abtest.bench.profiling.symbols import short_name
from abtest.findings.blame import blame, with_touched
from abtest.model.profiles import Frame, Sampled, Stack
from abtest.project.touched import functions_around
from tests.conftest import abtest, make_env, site_of

pytestmark = pytest.mark.usefixtures("sampling")


def sampled(ref, new, touched=(), same=(), samples_a_ms=200):
    """Each side is the milliseconds of each stack, as in {"f g": 1}."""
    names = sorted({name for side in (ref, new) for stack in side for name in stack.split()})
    marks = dict.fromkeys(touched, True) | dict.fromkeys(same, False)
    frames = [Frame(n, "lib", True, n == "malloc", marks.get(n)) for n in names]
    stacks = {
        side: [
            Stack([names.index(name) for name in stack.split()], round(ms * samples_a_ms))
            for stack, ms in times.items()
        ]
        for side, times in (("ref", ref), ("new", new))
    }
    return Sampled(frames, stacks, {"ref": sum(ref.values()) / 1e3, "new": sum(new.values()) / 1e3})


def named(*arguments, **keywords):
    return [(entry.function, entry.role) for entry in blame(sampled(*arguments, **keywords))]


def test_the_function_that_gained_is_named_and_not_the_hottest():
    ref, new = {"f big": 10, "f small": 1}, {"f big": 10, "f small": 5}
    (entry,) = blame(sampled(ref, new))
    assert (entry.function, entry.share) == ("small", pytest.approx(1))
    assert (entry.ref_s, entry.new_s) == pytest.approx((0.001, 0.005))
    assert named(new, ref) == [("small", "")]


def test_time_in_the_runtime_counts_for_its_caller():
    assert named({"f g": 1}, {"f g": 1, "f g malloc": 3}) == [("g", ""), ("malloc", "callee")]


def test_a_new_path_is_named_where_it_still_holds_its_time():
    new = {"f enter sort swap": 2, "f enter sort compare": 3}
    assert named({"f old": 1}, new) == [
        ("sort", ""), ("f", "caller"), ("compare", "callee"), ("swap", "callee"),
    ]  # fmt: skip


def test_a_changed_caller_is_blamed_for_a_function_that_is_as_it_was():
    ref, new = {"top f g": 1}, {"top f g": 6}
    assert named(ref, new, touched=["top", "f"], same=["g"]) == [("f", ""), ("g", "callee")]
    assert named(ref, new, touched=["f"]) == [("g", ""), ("f", "caller")]


def test_two_causes_share_the_change():
    entries = blame(sampled({"f a": 1, "f b": 1}, {"f a": 7, "f b": 3}))
    assert [(e.function, round(e.share, 2)) for e in entries] == [("a", 0.75), ("b", 0.25)]


def test_nothing_is_named_on_too_few_samples():
    ref, new = {"a": 5, "b": 5}, {"a": 5, "b": 6}
    assert named(ref, new, samples_a_ms=10) == []
    assert named(ref, new, samples_a_ms=1000) == [("b", "")]


def test_a_native_function_that_the_diff_names_is_marked():
    marked = with_touched(sampled({"ns::f g": 1}, {"ns::f g": 2}), {"f"})
    assert {frame.function: frame.touched for frame in marked.frames} == {"ns::f": True, "g": None}


def test_the_functions_around_a_line_are_read_from_its_layout():
    lines = [
        "static int",
        "md_pop(Table *t,",
        "       int key)",
        "{",
        "    if (find(t)) {",
        "fail:",
        "        free(t);",
        "    }",
        "}",
        "cdef class A:",
        "    cpdef int get(self, key):",
        "        for n in range(3):",
        "            pass",
    ]
    assert [list(functions_around(lines, n)) for n in (6, 12, 0)] == [["md_pop"], ["get"], []]


@pytest.mark.parametrize(
    ("symbol", "short"),
    [
        ("at::native::(anonymous namespace)::sort<long, std::less<long> >", "at::native::sort"),
        ("ref<void (int)>::call<loop<at::cpu::fill<float>(int)::{lambda()#1}> >", "at::cpu::fill"),
        ("std::vector<int>::operator<", "std::vector::operator<"),
        ("grow.isra.0.cold", "grow"),
        ("__pyx_pf_4demo_5Table_12lookup", "lookup"),
        ("<demo::Map<K> as core::ops::Drop>::drop::h0123456789abcdef", "demo::Map::drop"),
        ("0x7f625debc0a0", "unnamed code"),
    ],
)
def test_symbols_are_shortened(symbol, short):
    assert short_name(symbol) == short


def test_only_the_counted_calls_of_the_statement_are_read():
    start = "thread (1): MainThread;counted_calls (/w/sampled.py:3);_abtest_loop (<stmt>:1)"
    text = f"{start};f (/a (b)/x.py:7);g<[u8; 4]> (/l.so) 5\nf (<stmt>:1);f (/x.py:7) 9\n"
    assert read_stacks(text) == {(Place("f", "/a (b)/x.py", 7), Place("g<[u8; 4]>", "/l.so", 0)): 5}


def test_a_slower_kernel_is_told_from_another_and_from_more_launches():
    ref = {"slow": Kernel(1, 1), "often": Kernel(1, 1), "gone": Kernel(1, 1)}
    new = {"slow": Kernel(5, 1), "often": Kernel(4, 4), "come": Kernel(2, 1)}
    found = [(entry.function, entry.kernel) for entry in blamed_kernels(ref, new, 8)]
    assert found == [("slow", "same"), ("often", "launches"), ("come", "other")]


def test_a_kernel_keeps_the_templates_that_tell_it_from_others():
    name = "void at::native::reduce_kernel<512, at::native::sum_functor<float>>(int, char*)"
    (found,) = blamed_kernels({}, {name: Kernel(1, 1)}, 1)
    assert found.function == "reduce_kernel<512, sum_functor<float>>"


LIBRARY = """
import zlib
data = bytes(range(256)) * 400

class Store:
    def pack(self):
        return len(zlib.compress(data, 1))

    def save(self):
        return [self.pack() for _ in range({times})][0] + self.count()

    def count(self):
        return sum(range(20_000))
"""


@pytest.fixture
def saving():
    for side, times in (("ref", 1), ("new", 9)):
        (site_of(make_env(Path(side))) / "store.py").write_text(LIBRARY.format(times=times))
    work = ["--setup", "import store; it = store.Store()", "--stmt", "it.save()"]
    return ["--ref", "./ref", "--new", "./new", *work, "--threshold", 40, "--stretch", 0]


def test_a_run_names_the_changed_function_and_exports_its_stacks(saving):
    exports = ["--json", "-", "--speedscope", "stacks.json", "--html", "page.html"]
    outcome = abtest(*saving, *exports, "--out", "run")
    first, inside = outcome.json["cases"][0]["blame"][:2]
    assert (first["function"], first["file"], first["touched"]) == ("Store.save", "store.py", True)
    assert (inside["role"], inside["part_of"]) == ("callee", "Store.save")
    assert first["share"] > 0.7 and not first["native"]
    assert "of the change is in Store.save (store.py, changed)" in outcome.text
    assert abtest("report", "run", "--json", "-").json["cases"] == outcome.json["cases"]
    stacks = json.loads(Path("stacks.json").read_text())
    assert [profile["name"] for profile in stacks["profiles"]] == [
        "ref: it.save()",
        "new: it.save()",
    ]
    assert sum(stacks["profiles"][1]["weights"]) == pytest.approx(outcome.json["cases"][0]["new_s"])
    assert any(
        frame.get("file", "").startswith(("libz", "zlib")) for frame in stacks["shared"]["frames"]
    )
    assert 'title="Store.pack (store.py): ' in Path("page.html").read_text()


def test_where_sampling_is_not_allowed_the_report_says_so_and_keeps_its_profile(
    saving, monkeypatch
):
    refusing = Path("py-spy").absolute()
    refusing.write_text("#!/bin/sh\necho 'Permission Denied: Try running again with sudo'; exit 1")
    refusing.chmod(0o755)
    monkeypatch.setattr("abtest.bench.profiling.sampler._program", lambda: refusing)
    from abtest import compare

    work = {"setup": saving[5], "stmt": saving[7], "threshold": 40, "stretch": 0}
    (finding,) = compare("./ref", "./new", **work).findings
    assert (finding.blame, "ptrace" in finding.unsampled) == ([], True)
    assert finding.profile[0].name == "zlib.compress"
