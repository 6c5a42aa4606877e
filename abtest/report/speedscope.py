"""The sampled stacks in speedscope's format: a profile for each side of each case."""

import json
from typing import Any

from abtest.model.records import SIDES
from abtest.model.results import Result
from abtest.report import formats
from abtest.version import __version__

_SCHEMA = "https://www.speedscope.app/file-format-schema.json"


def as_speedscope(result: Result) -> str:
    titles = {case.case.id: formats.title(case.case) for case in result.cases}
    frames: list[dict[str, str]] = []
    profiles: list[dict[str, Any]] = []
    for profile in result.profiles:
        if not (sampled := profile.sampled):
            continue
        title, statement = titles[profile.case_id], len(frames)
        frames += [{"name": title}, *({"name": f.function, "file": f.file} for f in sampled.frames)]
        for side in SIDES:
            stacks, a_sample_s = sampled.stacks[side], sampled.seconds_a_sample(side)
            profiles.append(
                {
                    "type": "sampled",
                    "name": f"{side}: {title}",
                    "unit": "seconds",
                    "startValue": 0,
                    "endValue": sampled.call_s[side],
                    "samples": [
                        [statement, *(statement + 1 + n for n in s.frames)] for s in stacks
                    ],
                    "weights": [stack.samples * a_sample_s for stack in stacks],
                }
            )
    name = " ".join(["abtest", *(f"{key}={value}" for key, value in result.labels.items())])
    about = {"$schema": _SCHEMA, "name": name, "exporter": f"abtest@{__version__}"}
    return json.dumps({**about, "shared": {"frames": frames}, "profiles": profiles}) + "\n"
