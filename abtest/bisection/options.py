"""Which versions a bisection searches."""

from dataclasses import dataclass

from abtest.options import values
from abtest.options.flags import OptionGroup, flag, switch


# fmt: off
@dataclass(frozen=True)
class VersionOptions(OptionGroup):
    """Two revisions and all between them, a list of environments, or the packages of two."""

    heading = "the versions"

    good: str | None = flag(
        "REV", values.name, "a revision without the regression", sets_aside=("envs",))
    bad: str | None = flag("REV", values.name, "a revision that has it")
    envs: tuple[str, ...] = flag(
        "ENV", values.many(values.name), "environments instead of revisions, the oldest first",
        default=(), sets_aside=("good", "bad"), takes_several=True)
    packages: bool = switch(
        "find the upgraded package, between --ref and --new", sets_aside=("good", "bad", "envs"))
# fmt: on
