"""Load a Hugging Face model, and make inputs that are the same in every environment."""

from __future__ import annotations

import hashlib
import importlib.util
import inspect
import math
from typing import Any

_TOKENS = 128
_IMAGE_SIZE = 224
_SAMPLES = 5 * 16_000
# RoBERTa's positions start at 2.
_SPARE_POSITIONS = 2
_AUTO_CONFIG = "transformers.models.auto.configuration_auto"


def load_pretrained(
    source: str, device: str, dtype: str, inference: bool, **sizes: int
) -> tuple[Any, Any, Any]:
    """The model, and its positional and keyword arguments."""
    import torch

    try:
        # Every process loads it, and need not ask the hub again.
        model = _load(source, dtype, local_files_only=True)
    except OSError:
        model = _load(source, dtype)
    if inference:
        # Versions freeze different weights, and the sides' models would then count as different.
        for weight in model.parameters():
            weight.requires_grad_(weight.is_floating_point())
    inputs = _Inputs(type(model), model.config, sizes).made
    for name, tensor in inputs.items():
        own_dtype = getattr(torch, dtype) if tensor.is_floating_point() else tensor.dtype
        inputs[name] = tensor.to(device, own_dtype)
    # A cache of keys and values is an object of each version's own, and cannot be compared.
    if "use_cache" in inspect.signature(model.forward).parameters:
        inputs["use_cache"] = False
    return model.to(device).eval(), (), inputs


def discover(source: str, sizes: dict[str, int], dry_run: bool) -> dict[str, Any]:
    """Which sizes it takes. This downloads it, and raises if it cannot be had."""
    for package in ("transformers", "torch"):
        if not importlib.util.find_spec(package):
            return {"missing": package}
    config = _config(source)
    kind = _class_of(config)
    names = _Inputs(kind, config, sizes).sizes_used
    if not dry_run:
        _load(source, "float32")
    return {"names": names, "takes_any": False, "modules": [kind.__module__, _AUTO_CONFIG]}


def _config(source: str, **where: bool) -> Any:
    import transformers

    return transformers.AutoConfig.from_pretrained(source, trust_remote_code=False, **where)


def _class_of(config: Any) -> Any:
    """The one that it was saved as, with its head; or else the bare model."""
    import transformers

    for name in config.architectures or ():
        if hasattr(transformers, name):
            return getattr(transformers, name)
    if type(config) not in transformers.MODEL_MAPPING:
        raise ValueError(f"transformers has no class for a {config.model_type} model")
    bare = transformers.MODEL_MAPPING[type(config)]
    return bare[0] if isinstance(bare, tuple) else bare


def _load(source: str, dtype: str, **where: bool) -> Any:
    import torch
    import transformers

    # The default dtype differs between versions, and so does the name of this argument.
    version = tuple(int(part) for part in transformers.__version__.split(".")[:2])
    precision = {"dtype" if version >= (4, 56) else "torch_dtype": getattr(torch, dtype)}
    model, loading = _class_of(_config(source, **where)).from_pretrained(
        source, output_loading_info=True, **precision, **where
    )
    _fill_in(model, loading["missing_keys"])
    return model


def _fill_in(model: Any, missing: Any) -> None:
    """What the checkpoint lacks is drawn at random, and each version draws in its own way."""
    for name, weight in model.named_parameters():
        if name in missing and weight.numel() and weight.min() != weight.max():
            weight.data.copy_(0.02 * _uniform(name, *weight.shape))


def _bits(name: str, *shape: int) -> Any:
    """Whole numbers below 2**31. They come from a hash, since torch's generator may change."""
    import torch

    stream = hashlib.shake_128(name.encode()).digest(4 * math.prod(shape))
    return torch.frombuffer(bytearray(stream), dtype=torch.int32).long().view(shape) % 2**31


def _uniform(name: str, *shape: int) -> Any:
    """From -1 to 1."""
    return (_bits(name, *shape) % 2**16).float() / 2**15 - 1


class _Inputs:
    """For a class of model, by what its `forward` takes and its configuration says."""

    def __init__(self, kind: Any, config: Any, sizes: dict[str, int]) -> None:
        self._sizes, self._batch = sizes, sizes.get("batch", 1)
        self.sizes_used = ["batch"]
        self.made: dict[str, Any] = {}
        takes, main = inspect.signature(kind.forward).parameters, kind.main_input_name
        # CLIP and its like need both.
        is_dual = hasattr(kind, "get_text_features") and hasattr(kind, "get_image_features")
        encoder = getattr(config, "encoder", None) or config
        if main == "input_ids" or is_dual:
            tokens = self._add_tokens("input_ids", getattr(config, "text_config", None) or encoder)
            if "attention_mask" in takes:
                self.made["attention_mask"] = tokens.new_ones(tokens.shape)
        if main == "pixel_values" or is_dual:
            self._add_images(getattr(config, "vision_config", None) or encoder)
        if main in ("input_values", "input_features"):
            self._add_audio(main, encoder)
        if not self.made:
            raise ValueError(f"no {main} can be made up for a {kind.__name__}: write a factory")
        if "decoder_input_ids" in takes and getattr(config, "is_encoder_decoder", False):
            self._add_tokens("decoder_input_ids", getattr(config, "decoder", None) or config)

    def _size(self, name: str, default: Any) -> Any:
        self.sizes_used.append(name)
        return self._sizes.get(name, default)

    def _add_tokens(self, name: str, config: Any) -> Any:
        limits = ("max_target_positions", "max_position_embeddings")
        longest = next(
            (n for key in limits if (n := getattr(config, key, None) or 0) > 0), math.inf
        )
        length = self._size("seq", min(_TOKENS, longest - _SPARE_POSITIONS))
        if length > longest:
            raise ValueError(f"seq is {length}, and the model has {longest} positions")
        # From the middle half of the vocabulary, since special tokens are at its ends.
        count = config.vocab_size
        tokens = count // 4 + _bits(name, self._batch, length) % (count // 2)
        end = getattr(config, "eos_token_id", None)
        # BART's and CLIP's heads read the state at the token that ends the text.
        if isinstance(end, int) and end < count and end != getattr(config, "pad_token_id", None):
            tokens[:, -1] = end
        self.made[name] = tokens
        return tokens

    def _add_images(self, config: Any) -> None:
        size = self._size("size", getattr(config, "image_size", None) or _IMAGE_SIZE)
        sides = size if isinstance(size, (list, tuple)) else (size, size)
        frames = [config.num_frames] if getattr(config, "num_frames", None) else []
        shape = (self._batch, *frames, getattr(config, "num_channels", 3), *sides)
        self.made["pixel_values"] = _uniform("pixel_values", *shape)

    def _add_audio(self, name: str, config: Any) -> None:
        """Nothing, for a model whose configuration does not give the shape."""
        bins = getattr(config, "num_mel_bins", None)
        shape: tuple[int, ...]
        if bins and hasattr(config, "max_source_positions"):  # Whisper: always 30 s.
            shape = (bins, 2 * config.max_source_positions)
        elif bins and hasattr(config, "time_stride"):  # A spectrogram transformer.
            shape = (config.max_length, bins)
        elif hasattr(config, "conv_kernel") and name == "input_values":  # A waveform.
            shape = (self._size("seq", _SAMPLES),)
        else:
            return
        self.made[name] = _uniform(name, self._batch, *shape)
