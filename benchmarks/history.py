"""How long `abtest history` takes on two years of nights with 1,000 cases each."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.simulated_nights import write_history

NIGHTS, WORKLOADS, CASES = 730, 50, 20


def log_time(night, case):
    number = int(case.workload.removeprefix("op"))
    return 0.1 * (night > 14 * number) + 0.0002 * night * (number % 5 == 0)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        names = [f"op{number}" for number in range(WORKLOADS)]
        state = write_history(Path(scratch, "state"), NIGHTS, names, CASES, log_time)
        print(f"state: {sum(f.stat().st_size for f in state.iterdir()) / 1e6:.1f} MB")
        shown = ["-m", "abtest", "history", "--state", state]
        frame = f"import abtest; abtest.history({str(state)!r}).to_dataframe(cases=True)"
        for name, arguments in {
            "terminal": shown,
            "with --html": [*shown, "--html", Path(scratch, "page.html")],
            "DataFrame of every case": ["-c", frame],
        }.items():
            times = []
            for _ in range(5):
                start = time.monotonic()
                subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
                times.append(time.monotonic() - start)
            print(f"{name}: median {statistics.median(times):.1f} s, worst {max(times):.1f} s")


if __name__ == "__main__":
    main()
