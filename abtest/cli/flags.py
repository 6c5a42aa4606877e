"""Which of the options each command takes."""

from collections.abc import Sequence

from abtest.options import (
    BACKEND_GROUP,
    BISECT_GROUP,
    BUILD_GROUP,
    EXPORT_GROUP,
    EXPORTS,
    HUNT_GROUP,
    NIGHTLY_GROUP,
    PLACE_GROUP,
    RUN_GROUP,
    SELECT_GROUP,
    SIDES_GROUP,
    TUNE_GROUP,
    VERDICT_GROUP,
    WORK_GROUP,
    flags_in,
)

REPORT_FLAGS = ("threshold", "alpha", "allow", "strict", *EXPORTS, "label", "columns", "quiet")


def _but(flags: Sequence[str], *names: str) -> tuple[str, ...]:
    return tuple(name for name in flags if name not in names)


BUILD_FLAGS = flags_in(BUILD_GROUP)
RUN_FLAGS = flags_in(
    SIDES_GROUP, BUILD_GROUP, WORK_GROUP, PLACE_GROUP, VERDICT_GROUP, RUN_GROUP, EXPORT_GROUP
)
HUNT_FLAGS = (
    *_but(RUN_FLAGS, "resume", "case", "cases", "plant", "shapes", "model"),
    *flags_in(HUNT_GROUP),
)
BISECT_FLAGS = (
    *flags_in(BISECT_GROUP),
    *_but(
        RUN_FLAGS,
        *("ref", "new", "pr", "base", "test_variance", "plant", "strict", "columns", "label"),
        *("findings", "check", "rtol", "atol", *_but(EXPORTS, "json")),
    ),
)
NIGHTLY_FLAGS = (
    *_but(flags_in(NIGHTLY_GROUP), "machine"),
    *_but(
        RUN_FLAGS,
        *("ref", "new", "pr", "base", "test_variance", "plant"),
        *("from_", "case", "resume", "dry_run"),
    ),
)
_NOT_FOR_CONTESTS = (
    *("test_variance", "plant", "from_", "case", "shapes", "resume", "dry_run", "findings"),
    *("ray", "gpu_lockdown", "columns", "label", *_but(EXPORTS, "json", "csv")),
)
BACKENDS_FLAGS = (
    *flags_in(BACKEND_GROUP),
    "cache_file",
    *_but(RUN_FLAGS, *_NOT_FOR_CONTESTS, "mode", "isolate", "cudagraph"),
)
TUNE_FLAGS = (
    *flags_in(TUNE_GROUP, HUNT_GROUP),
    *_but(
        RUN_FLAGS,
        *_NOT_FOR_CONTESTS,
        *("new", "pr", "base", "new_var", "new_index", "out", "allow", "strict", "csv"),
        *("op", "op_collection", "model", "setup", "stmt", "restore"),
    ),
)
SELECT_FLAGS = (*flags_in(SELECT_GROUP), "json")
HISTORY_FLAGS = ("state", "machine", "json", "csv", "html")
