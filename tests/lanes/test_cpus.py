import math

import pytest

from abtest.commands.doctor.checks import cpu_checks
from abtest.errors import AbtestError
from abtest.lanes import cgroup, cpus
from abtest.lanes.placement import place_lanes


def system(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


@pytest.fixture
def smt(tmp_path):
    cpu = "sys/devices/system/cpu/cpu"
    files = {f"{cpu}{n}/topology/thread_siblings_list": f"{n % 4},{n % 4 + 4}\n" for n in range(8)}
    return system(tmp_path, files | {f"{cpu}0/cpufreq/scaling_governor": "powersave\n"})


def test_no_two_lanes_share_a_physical_core(smt):
    assert cpus.physical_cores((), range(8), smt) == [0, 1, 2, 3]
    assert cpus.physical_cores((), [1, 5, 6], smt) == [1, 6]
    assert cpus.physical_cores([2, 6, 7], range(8), smt) == [2, 7]
    with pytest.raises(AbtestError, match="may not use 8-9; it may use 0-7"):
        cpus.physical_cores([7, 8, 9], range(8), smt)


def test_doctor_reads_smt_and_the_governor(smt):
    checks = {check.topic: check for check in cpu_checks(list(range(8)), smt)}
    assert checks["SMT"].finding == "on"
    assert (checks["governor"].finding, checks["governor"].fine) == ("powersave", False)
    assert "4 lanes" in checks["cores"].advice


def test_cgroup_v2_takes_the_tightest_ancestor(tmp_path):
    root = system(
        tmp_path,
        {
            "proc/self/cgroup": "0::/job/step\n",
            "sys/fs/cgroup/job/step/cpu.max": "max 100000",
            "sys/fs/cgroup/job/cpu.max": "250000 100000",
            "sys/fs/cgroup/job/memory.max": "1000",
            "sys/fs/cgroup/job/memory.stat": "anon 300\nfile 600\n",
        },
    )
    assert (cgroup.cpu_quota(root), cgroup.memory_left(root)) == (2.5, 700)


def test_cgroup_v1_in_a_container(tmp_path):
    root = system(
        tmp_path,
        {
            "proc/self/cgroup": "4:cpu,cpuacct:/docker/abc\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "150000",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
        },
    )
    assert (cgroup.cpu_quota(root), cgroup.memory_left(root)) == (1.5, math.inf)


@pytest.mark.parametrize(
    ("quota", "threads", "cases", "lanes", "spare"),
    [
        (math.inf, 1, 99, 8, 0),
        (2.5, 1, 99, 2, 0),
        (0.5, 1, 99, 1, 0),
        (8, 3, 99, 2, 0),
        (8, 1, 3, 3, 5),
    ],
)
def test_lanes_fit_the_quota_the_threads_and_the_cases(quota, threads, cases, lanes, spare):
    placement = place_lanes(range(8), quota, (), threads, {"cpu": cases})
    used = [cpu for place in placement.places for cpu in place.cpus] + list(placement.spare_cpus)
    assert (len(placement.places), len(placement.spare_cpus)) == (lanes, spare)
    assert len(set(used)) == len(used) == lanes * threads + spare


def test_more_threads_than_cores_is_refused():
    with pytest.raises(AbtestError, match="--threads 4"):
        place_lanes([0, 1], math.inf, (), 4, {"cpu": 1})
