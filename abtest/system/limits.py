"""How large and how deep an input may be. Each is far above real use: see docs/limits.md."""

import ast

MIB = 2**20

TEXT_BYTES = 16 * MIB
"""A suite, config, requirements or YAML file, or an operator log."""
STREAM_BYTES = 128 * MIB
"""Any pipe or device, whose size shows only by reading it."""
TEMPLATE_LOG_BYTES = PICKLE_BYTES = 256 * MIB
TRACE_BYTES = 1024 * MIB
# Real traces shrink 10 to 30 times.
GZIP_RATIO, GZIP_ANY_RATIO_BYTES = 200, 64 * MIB
ASV_CONFIG_BYTES = MIB // 8
NESTING = 32
"""Of tables and lists, the parts of a key, and files that name other files."""
ITEMS_A_BYTE = 10
"""What a YAML file or a pickle may stand for, since either can name one part many times."""
INCLUDED_FILES = 1000

CODE_CHARACTERS, CODE_DEPTH = MIB, 120
EXPRESSION_CHARACTERS = 2000
VALUE_ITEMS, NUMBER_BITS = 10_000, 8192
CASES = 100_000
"""For one workload, or one generation of a search."""


def in_words(size: int) -> str:
    return f"{size // MIB:,} MiB" if size >= MIB else f"{size // 1024} KiB"


def parsed(source: str, mode: str = "exec", most_characters: int = CODE_CHARACTERS) -> ast.AST:
    """Raises a ValueError past the limits, and a SyntaxError as Python would."""
    if len(source) > most_characters:
        raise ValueError(f"it is longer than the limit of {most_characters:,} characters")
    too_deep = ValueError(f"it is nested more deeply than the limit of {CODE_DEPTH} levels")
    try:
        tree = ast.parse(source, mode=mode)
    except (RecursionError, MemoryError):
        raise too_deep from None
    level: list[ast.AST] = [tree]
    for _ in range(CODE_DEPTH):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return tree
    raise too_deep
