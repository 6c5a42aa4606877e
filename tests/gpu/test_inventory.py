import pytest

from abtest.commands.doctor.checks import gpu_checks
from abtest.errors import AbtestError
from abtest.lanes import gpus
from abtest.lanes.gpu_watch import GpuWatch
from abtest.lanes.placement import place_lanes
from tests.conftest import abtest

MIG = [{"uuid": "MIG-aa", "instance": 1}, {"uuid": "MIG-bb", "instance": 2}]


def uuids(found):
    return [gpu.uuid for gpu in found]


@pytest.mark.parametrize(
    ("inherited", "expected"),
    [
        (None, ["GPU-00ab", "GPU-11ab", "GPU-22ab", "MIG-aa", "MIG-bb"]),
        ("", []),
        ("-1", []),
        ("2,0", ["GPU-22ab", "GPU-00ab"]),
        ("0,2,-1,1", ["GPU-00ab", "GPU-22ab"]),
        ("1,9,0", ["GPU-11ab"]),
        ("GPU-22ab,GPU-1", ["GPU-22ab", "GPU-11ab"]),
        ("GPU-", []),
        ("1,1", []),
        ("3", ["MIG-aa"]),
        ("MIG-bb,MIG-aa", ["MIG-bb", "MIG-aa"]),
        ("MIG-GPU-33ab/2/0", ["MIG-bb"]),
    ],
)
def test_an_inherited_cuda_visible_devices_is_read_as_cuda_reads_it(nvml, inherited, expected):
    nvml({}, {}, {}, {"mig": MIG})
    seen = gpus.visible(gpus.inventory(), inherited)
    assert uuids(seen) == expected
    assert [gpu.number for gpu in seen] == list(range(len(expected)))


def test_numbers_are_cudas_and_not_nvmls(nvml, monkeypatch):
    nvml({}, {}, {})
    monkeypatch.setattr(gpus, "cuda_order", lambda: ["GPU-22ab", "GPU-00ab", "GPU-11ab"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,2")
    assert uuids(gpus.choose(gpus.visible_gpus(), ["0", "1"], None)[0]) == ["GPU-22ab", "GPU-11ab"]


def test_missing_and_unlike_gpus_are_shortfalls(nvml):
    nvml({}, {"model": "Other"}, {})
    chosen, shortfalls = gpus.choose(gpus.visible_gpus(), (), 4)
    assert uuids(chosen) == ["GPU-00ab", "GPU-22ab"]
    assert shortfalls == ["Found 2 of the 4 GPUs asked for of one model (Fake GPU)."]
    chosen, shortfalls = gpus.choose(gpus.visible_gpus(), ["1", "7"], None)
    assert uuids(chosen) == ["GPU-11ab"]
    assert "no GPU 7" in shortfalls[0]
    with pytest.raises(AbtestError, match="numbers or UUIDs"):
        gpus.choose([], ["first"], None)


@pytest.mark.parametrize("count", [4, 8])
def test_each_gpu_gets_its_own_near_core_and_cpu_lanes_get_the_rest(nvml, count):
    sockets = [list(range(8)), list(range(64, 72))]
    nvml(*({"near": sockets[2 * n // count]} for n in range(count)))
    cores = sockets[0] + sockets[1]
    places = place_lanes(cores, 99, gpus.visible_gpus(), 2, {"cpu": 50, "cuda": 50}).places
    on_gpu = [place for place in places if place.gpu]
    assert len({place.gpu.uuid for place in on_gpu}) == count
    assert all(len(place.cpus) == 1 and place.cpus[0] in place.gpu.near_cpus for place in on_gpu)
    assert len(places) - count == (16 - count) // 2
    assert sorted(cpu for place in places for cpu in place.cpus) == cores


def test_too_few_cores_for_the_gpus_is_a_shortfall(nvml):
    nvml({}, {}, {}, {})
    placement = place_lanes([0, 1, 2], 99, gpus.visible_gpus(), 1, {"cpu": 9, "cuda": 9})
    assert [place.device for place in placement.places] == ["cuda", "cuda", "cpu"]
    assert "only 2 of 4" in placement.shortfalls[0]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"processes": 3}, "another process"),
        ({"reasons": 0x04}, "power cap"),
        ({"reasons": 0x41}, "heat"),
        ({"mhz": 1500}, "clock was changing"),
    ],
)
def test_the_watch_names_what_disturbed_the_gpu(nvml, change, words):
    library = nvml({"processes": 2, "reasons": 0x01})
    watch = GpuWatch(gpus.visible_gpus()[0])
    watch.start()
    assert watch.disturbance(own_processes=2) is None
    library.change("GPU-00ab", **change)
    seen = [watch.disturbance(own_processes=2) for _ in range(10)]
    assert words in seen[0].what
    assert (seen[0].lasting, seen[-1].lasting) == (False, True)


def test_doctor_says_what_to_do_about_each_gpu(nvml):
    nvml({"processes": 1}, {"mode": 3, "reasons": 0x20}, {})
    assert [gpu.exclusive for gpu in gpus.visible_gpus()] == [False, True, False]
    worries = [check for check in gpu_checks() if not check.fine]
    assert [check.topic for check in worries] == ["GPU 0", "GPU 1", "clocks"]
    assert all(check.advice for check in worries)


def test_no_gpu_at_all(sides):
    work = [*sides, "--setup", "import lib", "--stmt", "lib.steady()"]
    asked = abtest(*work, "--num_gpus", "4")
    assert asked.code == 3
    assert asked.out.startswith("Incomplete: Found 0 of the 4 GPUs")
    assert abtest(*work, "--device", "cuda").code == 2


def test_sides_without_cuda_run_their_cpu_cases(nvml, sides):
    nvml({})
    check = "import lib, os; assert os.environ['CUDA_VISIBLE_DEVICES'] == '', device"
    work = [*sides, "--setup", check, "--stmt", "lib.steady()"]
    asked = abtest(*work, "--num-gpus", "1")
    assert asked.code == 3
    assert asked.out.startswith("Incomplete: Each side has no CUDA build")
    assert "1 unchanged" in asked.out
    assert abtest(*work, "--device", "cuda").code == 2
    assert abtest(*work).code == 0
