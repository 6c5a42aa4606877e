"""Kinds of change. Each is two versions of a module `lib`, whose `f` is the thing to time."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_WORK = '''
def work(steps):
    """Arithmetic that allocates nothing that lasts: some 30 to 60 ns a step."""
    total = 0
    for step in range(steps):
        total += step & 7
    return total
'''


@dataclass(frozen=True)
class Kind:
    name: str
    group: str
    ref: str
    new: str
    both: str = ""
    """Code that stands before each side's."""
    equal: bool = False
    """The sides do the same work. Otherwise new is meant to be the slower."""
    depends_on_machine: bool = False
    """How much slower it is depends on the size of a cache, or the like."""
    shares_a_cache: bool = False
    """Its size moves with what other cores do, so no other kind runs beside it."""
    threads: int = 1
    """1, or any more for a kind that uses all the threads that it is given."""
    torch: bool = False
    user_runs: str = "lib.f()"
    """What a user's program does with the result, where a bare call would leave the work undone."""

    def is_among(self, words: Sequence[str]) -> bool:
        return any(word in self.name or word == self.group for word in words)

    def source(self, side: str) -> str:
        return f"{_WORK}\n{self.both}\n{self.ref if side == 'ref' else self.new}"

    def write(self, folder: Path) -> tuple[Path, Path]:
        """Returns the folders that hold ref's `lib` and new's."""
        for side in ("ref", "new"):
            (folder / side).mkdir()
            (folder / side / "lib.py").write_text(self.source(side))
        return folder / "ref", folder / "new"


def all_kinds(folder: str = ".") -> list[Kind]:
    """Those of steady time, or those in a folder beside them."""
    files = sorted((Path(__file__).parent / folder).glob("*.toml"))
    return [
        Kind(name, file.stem, **table)
        for file in files
        for name, table in tomllib.loads(file.read_text()).items()
    ]
