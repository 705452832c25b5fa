"""Say how far a split can be trusted, and why not if it cannot."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Indices
from robustpca.cells.clipped import SURPLUS
from robustpca.cells.fit import Verdict
from robustpca.cells.linalg import reciprocal
from robustpca.cells.model import Model
from robustpca.cells.passes import Tally
from robustpca.cells.rank import MARGIN, strength_without_one_line

# Given an axis and a position on it, the line's name for a message.
Namer = Callable[[int, int], str]

# With noise, a few rows that fit nowhere are findings; more than this share is a failure.
_LOOSE_SHARE = 0.1
# Agreement to rounding is so telling that few cells beyond the fit's parameters confirm it.
_EXACT_SURPLUS = 1.1
# Half the margin by which a component was chosen, so that a second look doesn't disown it.
_CLEAR = MARGIN**0.5


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    cause: str | None = None


def by_position(axis: int, position: int) -> str:
    return str(position)


def name_lines(axis: int, count: int, first: Indices, namer: Namer) -> str:
    """For example "column 3" or "12 rows (1, 5, 6, ...)"."""
    noun, names = ("row", "column")[axis], [namer(axis, int(line)) for line in first[:3]]
    if count == 1:
        return f"{noun} {names[0]}"
    return f"{count} {noun}s ({', '.join(names)}{', ...' if count > 3 else ''})"


def judge(model: Model, tally: Tally, namer: Namer = by_position) -> Judgement:
    height, width = tally.rows - tally.empty, int(model.seen.sum())
    parameters = model.rank * (height + width - model.rank)
    if (
        model.rank
        and tally.agreeing < (_EXACT_SURPLUS if model.exact else SURPLUS) * parameters + 1
    ):
        cause: str | None = f"too few cells agree with the fit to pin down rank {model.rank}"
    else:
        cause = _not_pinned(model, tally, namer) if model.exact else _not_clear(model, tally, namer)
    return (
        Judgement("unreliable", cause) if cause else Judgement("exact" if model.exact else "noisy")
    )


def judge_new(fitted: Judgement, model: Model, tally: Tally, namer: Namer) -> Judgement:
    """New rows are as sound as the fit that they are split with, if they agree with it."""
    cause = fitted.cause or _loose_rows(model, tally, namer)
    return Judgement("unreliable", cause) if cause else fitted


def _loose_rows(model: Model, tally: Tally, namer: Namer) -> str | None:
    if tally.loose <= (0 if model.exact else _LOOSE_SHARE * (tally.rows - tally.empty)):
        return None
    rows = name_lines(0, tally.loose, tally.first_loose, namer)
    within = "to rounding" if model.exact else f"within the noise of {model.noise:.3g}"
    return f"too few cells of {rows} agree with the fit {within}"


def _not_pinned(model: Model, tally: Tally, namer: Namer) -> str | None:
    columns = np.flatnonzero(model.seen & ~model.pinned)
    loose = [name_lines(0, tally.loose, tally.first_loose, namer)] if tally.loose else []
    loose += [name_lines(1, len(columns), columns, namer)] if len(columns) else []
    if not loose:
        return None
    return f"too few cells agree with the fit to pin down {' and '.join(loose)}; the rest is exact"


def _not_clear(model: Model, tally: Tally, namer: Namer) -> str | None:
    if not model.rank:
        return "no low-rank part stands clear of the noise"
    height, width = tally.rows - tally.empty, int(model.seen.sum())
    if cause := _loose_rows(model, tally, namer):
        return cause
    squares, turn = np.linalg.eigh(tally.score_gram)
    loadings = (
        model.basis * reciprocal(model.column_noise)[:, None] @ turn * np.sqrt(squares.clip(0))
    )
    edge = np.sqrt(height) + np.sqrt(width)
    clear = np.count_nonzero(strength_without_one_line(loadings)[0] > _CLEAR * edge)
    if clear < model.rank:
        return f"only {clear} of the {model.rank} components stand clear of the noise"
    return None
