from pathlib import Path

import psutil


def many_cases(count, statement="lib.steady()", setup="import lib"):
    Path("many.toml").write_text(
        f"[[workload]]\nname = 'op'\nsetup = '{setup}'\nstmt = '{statement}'\n"
        f"params = {{ n = {list(range(count))} }}\n"
    )
    return "many.toml"


def replicates(run):
    """The whole lines that record one."""
    file = run / "samples.jsonl"
    lines = file.read_text().splitlines(keepends=True) if file.exists() else []
    return [line for line in lines if line.endswith("\n") and '"replicate"' in line]


def marked_processes(scratch):
    """All that descend from a run which was given this $TMPDIR."""
    every = psutil.process_iter(["environ"])
    return [p for p in every if (p.info["environ"] or {}).get("TMPDIR") == str(scratch)]
