"""Say how far a split can be trusted, and why not if it cannot."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from robustpca.base.types import Indices
from robustpca.cells import tuning
from robustpca.cells.exact.rank import strength_without_one_line
from robustpca.cells.models import ConsensusModel, Model
from robustpca.cells.passes import SplitTally
from robustpca.stats.linalg import reciprocal

Verdict = Literal["exact", "noisy", "unreliable"]
# Given an axis and a position on it, the line's name for a message.
Namer = Callable[[int, int], str]


def by_position(axis: int, position: int) -> str:
    return str(position)


def name_lines(axis: int, count: int, first: Indices, namer: Namer) -> str:
    """For example "column 3" or "12 rows (1, 5, 6, ...)"."""
    noun, names = ("row", "column")[axis], [namer(axis, int(line)) for line in first[:3]]
    if count == 1:
        return f"{noun} {names[0]}"
    return f"{count} {noun}s ({', '.join(names)}{', ...' if count > 3 else ''})"


def verdict_of(model: Model, cause: str | None) -> Verdict:
    return "unreliable" if cause else "exact" if model.exact else "noisy"


def doubt(model: Model, tally: SplitTally, namer: Namer, imposed: bool) -> str | None:
    """Why the fit to these rows is unreliable, if it is. Its rank may have been `imposed`."""
    height, width, rank = tally.rows - tally.empty, int(model.seen.sum()), model.basis.shape[1]
    agreeing = tally.rows * len(model.seen) - tally.missing - tally.outliers
    # The factor model's scores have a prior, so only its loadings need cells to fix them.
    parameters = rank * (height + width - rank if isinstance(model, ConsensusModel) else width)
    if (
        rank
        and agreeing < (tuning.EXACT_SURPLUS if model.exact else tuning.SURPLUS) * parameters + 1
    ):
        return f"too few cells agree with the fit to pin down rank {rank}"
    if model.exact:
        return _unidentified(model, tally, namer)
    if not rank:
        return "no low-rank part stands clear of the noise"
    return (
        disagreement(model, tally, namer)
        or _rejected_columns(model, tally, namer)
        or (_faint(model, tally) if imposed else None)
    )


def disagreement(model: Model, tally: SplitTally, namer: Namer) -> str | None:
    """Why these rows, which may be new, don't bear the model out."""
    rows = tally.rows - tally.empty
    within = "to rounding" if model.exact else f"within the noise of {model.noise:.3g}"
    if tally.outlying > (0 if model.exact else tuning.MOST_REJECTED * rows):
        named = name_lines(0, tally.outlying, tally.first_outlying, namer)
        return f"too few cells of {named} agree with the fit {within}"
    cells = (tally.rows * len(model.seen) - tally.missing) * (1 - tally.outlying / max(rows, 1))
    if tally.rejected.sum() > tuning.MOST_REJECTED * cells:
        return f"too few cells agree with the fit {within}: {1 - tally.rejected.sum() / cells:.0%}"
    return None


def _unidentified(model: Model, tally: SplitTally, namer: Namer) -> str | None:
    columns = np.flatnonzero(model.seen & ~model.identified)
    loose = [name_lines(0, tally.outlying, tally.first_outlying, namer)] if tally.outlying else []
    loose += [name_lines(1, len(columns), columns, namer)] if len(columns) else []
    if not loose:
        return None
    return f"too few cells agree with the fit to pin down {' and '.join(loose)}; the rest is exact"


def _rejected_columns(model: Model, tally: SplitTally, namer: Namer) -> str | None:
    rows = tally.rows - tally.empty - tally.outlying
    columns = np.flatnonzero(tally.rejected > rows / 2 + 2 * np.sqrt(rows))
    if not len(columns):
        return None
    return f"most cells of {name_lines(1, len(columns), columns, namer)} disagree with the fit"


def _faint(model: Model, tally: SplitTally) -> str | None:
    """Are some components no stronger than noise could make them?"""
    squares, turn = np.linalg.eigh(tally.score_gram)
    weighted = model.basis * reciprocal(model.column_noise)[:, None]
    strengths = strength_without_one_line(weighted @ turn * np.sqrt(squares.clip(0)))[0]
    edge = np.sqrt(tally.rows - tally.empty) + np.sqrt(model.seen.sum())
    clear = np.count_nonzero(strengths > tuning.MARGIN**0.5 * edge)
    if clear < len(strengths):
        return f"only {clear} of the {len(strengths)} components stand clear of the noise"
    return None
