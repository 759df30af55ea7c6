"""From a vector per token to one per text, as a model saved by sentence-transformers asks."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from openworld.flows.embedding.files import POOLING, read_settings
from openworld.schemas.vector import Matrix

# Each mode, with the flag that older files name it by. No batch is padded, so every token counts.
_MODES: dict[str, tuple[str, Callable[[Matrix], Matrix]]] = {
    "cls": ("cls_token", lambda tokens: tokens[:, 0]),
    "max": ("max_tokens", lambda tokens: tokens.max(axis=1)),
    "mean": ("mean_tokens", lambda tokens: tokens.mean(axis=1, dtype=np.float64)),
    "mean_sqrt_len_tokens": (
        "mean_sqrt_len_tokens",
        lambda tokens: tokens.sum(axis=1, dtype=np.float64) / np.sqrt(tokens.shape[1]),
    ),
    "weightedmean": (
        "weightedmean_tokens",
        lambda tokens: np.average(tokens, axis=1, weights=np.arange(1, tokens.shape[1] + 1)),
    ),
    "lasttoken": ("lasttoken", lambda tokens: tokens[:, -1]),
}


def pool(tokens: Matrix, modes: Sequence[str]) -> Matrix:
    return np.concatenate([_MODES[mode][1](tokens) for mode in modes], axis=1)


def own_modes(folder: Path) -> list[str]:
    """Raise `ValueError` for a mode that is not known."""
    settings = read_settings(folder / POOLING)
    flagged = [mode for mode, (flag, _) in _MODES.items() if settings.get(f"pooling_mode_{flag}")]
    named = settings.get("pooling_mode") or flagged or "mean"
    modes = [str(mode).lower() for mode in (named if isinstance(named, list) else [named])]
    if unknown := [mode for mode in modes if mode not in _MODES]:
        raise ValueError(
            f"{POOLING} asks for the pooling {unknown[0]!r}, which is none of {', '.join(_MODES)}"
        )
    return modes
