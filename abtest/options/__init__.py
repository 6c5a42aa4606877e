"""What a user may ask for, in small groups. Each command says which flags it takes."""

DEFAULT_OPS = ("topk", "std", "sort", "matmul")
HUGGING_FACE = "hf:"
"""How a `--model` starts that transformers is to load."""
