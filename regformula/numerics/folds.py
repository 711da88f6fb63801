"""Folds for cross-validation."""

from typing import NamedTuple

import numpy as np


def fold_numbers(rows: int, folds: int, seed: int) -> np.ndarray:
    """Return each row's fold, at random, with the folds as equal in size as they can be."""
    return np.random.default_rng(seed).permutation(rows) % folds


class Fold(NamedTuple):
    """The rows that are held out, and how many of the observations that each stands for."""

    rows: np.ndarray
    repeats: np.ndarray


def draw_folds(rows: int, repeats: np.ndarray | None, folds: int, seed: int) -> list[Fold]:
    """Return the folds. The observations that a row of a frequency table counts go to theirs one by one."""
    if repeats is None:
        numbers = fold_numbers(rows, folds, seed)
        members = (np.flatnonzero(numbers == fold) for fold in range(folds))
        return [Fold(held, np.ones(held.size)) for held in members]
    counts = np.random.default_rng(seed).multinomial(repeats.astype(np.int64), np.full(folds, 1 / folds))
    return [Fold(np.flatnonzero(held), held[held > 0].astype(float)) for held in counts.T]
