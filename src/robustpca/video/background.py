"""The low-rank background: a few pictures that every frame mixes in its own proportions."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.cells.regression import fit_unweighted
from robustpca.video.courses import Courses
from robustpca.video.lines import fit_exactly, mix, recentre

# Values of a frame that fix its proportions: most at random, the rest where a picture of the
# basis is concentrated, as on a flickering spot.
RANDOM_PROBES, PROBES_A_PICTURE = 700, 30
# The latter are drawn from this many of each picture's strongest values.
CANDIDATES_A_PICTURE = 300
# A fit that fewer probes agree with may have followed an object.
TRUSTED_SHARE = 0.7
# Fewer probes than this may agree with any lighting by chance.
GLIMPSED_SHARE = 0.15
# If this share of the values show noise, the frozen ones are not probed.
LIVELY_SHARE = 0.25


@dataclass(frozen=True)
class Background:
    """A basis of pictures, and the means to find a frame's scores on it."""

    basis: Floats  # (rank, values of a frame), in the frames' units
    probes: Indices  # the values that are regressed on
    probe_noise: Floats
    known: Courses  # the scores of the sample

    @property
    def rank(self) -> int:
        return len(self.basis)

    def behind(self, frames: Array, offset: Floats | None = None) -> Floats:
        """The background of each of `frames`, without the `offset` that is known to lie on it."""
        values = frames.reshape(len(frames), -1)[:, self.probes] / self.probe_noise
        if offset is not None:
            values -= offset.ravel()[self.probes] / self.probe_noise
        return mix(self._scores(values), self.basis).reshape(frames.shape)

    def _scores(self, values: Floats) -> Floats:
        design = (self.basis[:, self.probes] / self.probe_noise).T
        if self.known.exact:
            scores = fit_exactly(values, design, self.basis.dtype)
        else:
            scores = fit_unweighted(values, design).coefficients
        scores[np.isnan(values).all(axis=1)] = self.known.scores.mean(axis=0)
        # A picture that is one spot can pass for an error; least squares takes it in.
        plain = values @ np.linalg.pinv(design).T
        counts = [_agrees(values - fit @ design.T).sum(axis=1) for fit in (scores, plain)]
        scores = np.where((counts[1] > counts[0])[:, None], plain, scores)
        agreeing = np.maximum(*counts)
        # Where an object fills the frame, start again from the known lighting that fits best.
        # A plain object can pass for dimmer light, so the known one wins on a third of the support.
        for index in np.flatnonzero(agreeing < TRUSTED_SHARE * len(design)):
            agreement = _agrees(values[index] - self.known.scores @ design.T)
            best = agreement.sum(axis=1).argmax()
            if agreement[best].sum() >= max(agreeing[index] / 3, GLIMPSED_SHARE * len(design)):
                scores[index] = self.known.scores[best]
        return scores if self.known.exact else recentre(values, design, scores, 1.0)


def _agrees(deviations: Floats) -> Flags:
    return np.abs(deviations) < 3


def choose_probes(basis: Floats, noise: Floats, lively: Flags, rng: Generator) -> Indices:
    """Values that between them pin down every score."""
    known = ~np.isnan(basis[0])
    # Black or burnt-out values agree with almost any fit, and could outvote the rest.
    telling = known & basis.any(axis=0)
    if np.count_nonzero(telling & lively) > LIVELY_SHARE * np.count_nonzero(telling):
        telling &= lively
    usable = np.flatnonzero(telling if telling.any() else known)
    if len(usable) <= RANDOM_PROBES + CANDIDATES_A_PICTURE:
        return usable
    random = rng.choice(usable, RANDOM_PROBES, replace=False)
    strong = [random]
    for picture in basis:
        clearness = np.abs(picture[usable]) / noise[usable]
        strong.append(
            usable[np.argpartition(clearness, -CANDIDATES_A_PICTURE)[-CANDIDATES_A_PICTURE:]]
        )
    candidates = np.unique(np.concatenate(strong))
    # Drawing by leverage gives every direction its share, however few values show it.
    leverage = (np.linalg.qr((basis[:, candidates] / noise[candidates]).T).Q ** 2).sum(axis=1)
    waits = rng.exponential(size=len(candidates)) / (leverage + 1e-30)
    return np.union1d(random, candidates[np.argsort(waits)[: PROBES_A_PICTURE * (len(basis) - 1)]])
