"""Put both sides' stacks into one set of frames, and see which functions differ between them."""

import ast
import filecmp
import functools
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from abtest.bench.profiling.sampler import Place, Samples
from abtest.bench.profiling.symbols import short_name
from abtest.model.profiles import UNNAMED, Frame, Sampled, Stack
from abtest.model.records import SIDES

_WORKER_CODE = str(Path(__file__).resolve().parents[2] / "worker")
_RUNTIME_FILE = re.compile(
    r"(lib(c|m|mvec|dl|rt|pthread|stdc\+\+|c\+\+|gcc_s|gomp|iomp5|omp|python3)\b|ld-linux|python3)"
)
_RUNTIME_FUNCTION = re.compile(
    r"(std|__gnu_cxx|core|alloc)::|operator (new|delete)|__Pyx_|_?Py[A-Z_]"
)
_INSIDE_A_FUNCTION = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")

Key = tuple[str, str]
"""A function and its file."""


class _Side:
    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self.frames: dict[Key, Frame] = {}
        self.paths: dict[Key, str] = {}
        self._key_of = functools.cache(self._add)
        self.stacks: Counter[tuple[Key, ...]] = Counter()
        for places, count in samples.stacks.items():
            self.stacks[tuple(self._keys(places))] += count

    def _keys(self, places: tuple[Place, ...]) -> Iterator[Key]:
        last = None
        for place in places:
            if place.function.endswith(_INSIDE_A_FUNCTION) or place.file.startswith(_WORKER_CODE):
                continue
            if (key := self._key_of(place)) != last:
                yield key
            last = key

    def _add(self, place: Place) -> Key:
        native = not (place.file.endswith(".py") or place.file.startswith("<"))
        function = short_name(place.function) if native else _qualified(place)
        file = self._from_its_package(place.file)
        runtime = self._is_standard(place.file) or function == UNNAMED
        if native:
            runtime |= bool(_RUNTIME_FILE.match(file) or _RUNTIME_FUNCTION.match(function))
        self.frames[function, file] = Frame(function, file, native, runtime)
        self.paths[function, file] = place.file
        return function, file

    def _is_standard(self, path: str) -> bool:
        is_installed = "-packages/" in path
        library = self._samples.standard_library
        return path.startswith(("<frozen", library, os.path.realpath(library))) and not is_installed

    def _from_its_package(self, path: str) -> str:
        folders = (
            form for entry in self._samples.search_path for form in (entry, os.path.realpath(entry))
        )
        top = max(
            (folder for folder in folders if path.startswith(f"{folder}/")), key=len, default=""
        )
        inside = path.removeprefix(f"{top}/") if top else os.path.basename(path)
        return re.sub(r"\.(cpython-[\w-]+|abi3)\.so$", ".so", inside)

    def path_of(self, key: Key) -> str | None:
        """Also for a function that this side never ran."""
        same_file = (path for (_, file), path in self.paths.items() if file == key[1])
        installed = (os.path.join(folder, key[1]) for folder in self._samples.search_path)
        return next(filter(os.path.isfile, (*same_file, *installed)), None)


def merged(samples: Mapping[str, Samples], call_s: Mapping[str, float]) -> Sampled:
    _functions_in.cache_clear()
    ref, new = sides = [_Side(samples[side]) for side in SIDES]
    moved = _moved(ref, new)
    frames = {moved.get(key, key): frame for key, frame in ref.frames.items()} | new.frames
    number = {key: place for place, key in enumerate(frames)}
    was = {new_key: ref_key for ref_key, new_key in moved.items()}
    compared = functools.cache(functools.partial(filecmp.cmp, shallow=False))

    def touched(key: Key) -> bool | None:
        paths = ref.path_of(was.get(key, key)), new.path_of(key)
        if frames[key].native:  # Only of a library that is the same can anything be said.
            return False if all(paths) and compared(*paths) else None
        codes = [_code_of(key[0], path) for path in paths]
        return codes[0] != codes[1] if any(codes) else None

    stacks = {
        name: [
            Stack([number[moved.get(key, key)] for key in keys], count)
            for keys, count in side.stacks.items()
        ]
        for name, side in zip(SIDES, sides, strict=True)
    }
    known = [replace(frame, touched=touched(key)) for key, frame in frames.items()]
    return Sampled(known, stacks, call_s)


def _moved(ref: _Side, new: _Side) -> dict[Key, Key]:
    """Functions that each side has in another file, from ref's key to new's."""
    gone, come = ref.frames.keys() - new.frames.keys(), new.frames.keys() - ref.frames.keys()
    names = Counter(function for function, _ in (*gone, *come))
    by_name = {key[0]: key for key in come if names[key[0]] == 2 and key[0] != UNNAMED}
    return {key: by_name[key[0]] for key in gone if key[0] in by_name}


def _qualified(place: Place) -> str:
    """With its class, which py-spy gives only from Python 3.11. Its line may be a decorator's."""
    for name, node in _functions_in(place.file):
        first = min(part.lineno for part in (node, *node.decorator_list))
        if node.name == place.function and first <= place.line <= node.lineno:
            return name
    return place.function.replace(".<locals>", "")


def _code_of(function: str, path: str | None) -> list[str]:
    """Without comments, layout or docstring. A name may be defined more than once."""
    return [
        ast.dump(part)
        for name, node in _functions_in(path or "")
        if name == function
        for part in (node.args, *node.decorator_list, *node.body[bool(ast.get_docstring(node)) :])
    ]


Function = ast.FunctionDef | ast.AsyncFunctionDef


@functools.cache
def _functions_in(path: str) -> list[tuple[str, Function]]:
    try:
        return list(_functions_below(ast.parse(Path(path).read_bytes()), ""))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return []


def _functions_below(parent: ast.AST, scope: str) -> Iterator[tuple[str, Function]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, Function):
            yield scope + node.name, node
        if isinstance(node, Function | ast.ClassDef):
            yield from _functions_below(node, f"{scope}{node.name}.")
        elif not isinstance(node, ast.expr):
            yield from _functions_below(node, scope)
