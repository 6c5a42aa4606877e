"""Short names for native functions, which stay the same from build to build."""

import re

from abtest.model.profiles import UNNAMED

# What a compiler adds to a copy of a function, and Rust to every one.
_SUFFIX = re.compile(
    r"(\.(isra|constprop|part|cold|lto_priv|llvm)\b.*|::h[0-9a-f]{16}| \[clone.*)$"
)
_OPERATOR = re.compile(r"operator(\(\)|<<=?|>>=?|<=>|<=?|>=?|->)$")
_CYTHON = re.compile(r"__pyx_(?:fuse_[\d_]+?__pyx_)?(?:pf|pw|f|gb)_(?=\d)")


def short_name(symbol: str) -> str:
    if symbol.startswith("0x"):
        return UNNAMED
    name = _SUFFIX.sub("", symbol).replace("(anonymous namespace)::", "")
    if found := _CYTHON.match(name):
        return _without_cython_scopes(name[found.end() :])
    if " as " in name:  # Rust's `<Type as Trait>::method`.
        name = re.sub(r"^<([\w:]+).* as .*>(?=::)", r"\1", name)
    # A lambda, or a wrapper of one, stands for the function in which it was written.
    before_lambda, is_lambda, _ = name.partition("::{lambda")
    operator = "" if is_lambda or not (found := _OPERATOR.search(name)) else found[0]
    return (_innermost(before_lambda.removesuffix(operator), bool(is_lambda)) + operator) or name


def _innermost(text: str, is_cut: bool) -> str:
    """Without arguments or templates. Text that `is_cut` may end inside another's template."""
    levels = [""]
    for character in text:
        if character in "<(":
            levels.append("")
        elif character in ">)" and len(levels) > 1:
            levels.pop()
        else:
            levels[-1] += character
    name = (levels[-1] if is_cut else levels[0]).removesuffix(" const")
    return name.rpartition(",")[2].strip().rpartition(" ")[2] if is_cut else name.strip()


def _without_cython_scopes(name: str) -> str:
    """Each package and class is its length, its name and `_`. A number may precede the rest."""
    while scope := re.match(r"\d+", name):
        end = scope.end() + int(scope[0])
        if name[end : end + 1] != "_" or not name[end + 1 :]:
            return name[scope.end() :]
        name = name[end + 1 :]
    return name
