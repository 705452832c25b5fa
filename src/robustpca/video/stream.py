"""Separate frames one by one, each from the model and the frames before it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from robustpca.base.threads import parallel_map, spans
from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.stats.robust import median
from robustpca.video import settings
from robustpca.video.align import detail, find_shift
from robustpca.video.filters import dilate, grey, own_threads, shrink, window
from robustpca.video.kernels import render
from robustpca.video.looks import View, change, differ, thumbnail
from robustpca.video.mask import find_mask, measure_unrest, weigh_pixels
from robustpca.video.model import (
    Look,
    SceneModel,
    ignored_pixels,
    in_units,
    survey_factor,
    value_range,
)
from robustpca.video.sample import check_frame
from robustpca.video.scores import (
    OFFSET,
    agreement,
    choose_probes,
    coordinates,
    fit_scores,
    gain_polynomials,
    mean_gain,
    neutral_scores,
    probe_design,
)
from robustpca.video.start import find_ghosts

# Lasting change is learnt from every so many frames: a prime, which no flicker keeps time with.
LEARN_EVERY = 7


class FrameLayers(NamedTuple):
    """One frame and its parts. `background + foreground` is the frame."""

    frame: Array
    background: Floats
    foreground: Floats
    mask: Flags


class _Placed(NamedTuple):
    """A look as one shift shows it, in the frame's coordinates."""

    shift: Floats
    pictures: Floats
    noise: Floats
    probes: Indices
    design: Floats
    scale: Floats
    in_view: float  # the share of the frame's seen part that the look holds


@dataclass(eq=False)
class _Followed:
    """A look as it is now."""

    look: Look
    scores: Floats
    patience: float
    placed: _Placed | None = None
    detail: Floats | None = None  # for alignment, once that is needed
    stays: Array | None = None  # for how long each pixel has shown the same object, and its look

    @cached_property
    def fresh_noise(self) -> Floats:
        """The usual noise, (planes, 1), against a picture that is taken from a single frame."""
        return 2**0.5 * median(self.look.noise[:, *self.look.probes], 1)[:, None]

    def place(self, shift: Floats, model: SceneModel) -> _Placed:
        if self.placed and (self.placed.shift == shift).all():
            return self.placed
        look, shape, corner = self.look, model.shape, self.look.origin - shift
        pictures, noise, places = look.pictures, look.noise, look.probes
        if corner.any() or pictures.shape[1:] != shape:
            pictures = np.array(parallel_map(lambda one: window(one, corner, shape), pictures))
            noise = np.array([window(one, np.rint(corner), shape) for one in noise])
            places = places - np.rint(corner).astype(int)[:, None]
            places = places[:, ((places >= 0) & (shape[:2] > places.T).T).all(axis=0)]
            places = places[:, ~np.isnan(pictures[0][*places, 0] + noise[0][*places])]
        design = probe_design(pictures[:, *places], noise[0][*places], places, shape)
        in_view = np.prod(
            (1 - np.maximum(-corner, corner + shape[:2] - look.noise.shape[1:]) / shape[:2]).clip(
                0, 1
            )
        )
        self.placed = _Placed(
            shift, pictures, noise, places, *design, in_view if model.region is None else 1.0
        )
        return self.placed


class _Fit(NamedTuple):
    followed: _Followed
    placed: _Placed
    scores: Floats
    sizes: Floats  # of the probes' residuals, in deviations
    loss: float


class Separator:
    """The one step that separates a frame. It keeps no frames, and never changes the model.

    With `follow`, slow change joins the background, and so does whatever stays masked for
    `patience` frames. After each frame, `shift` is its shift and `explained` the share of it that
    agrees with the background.
    """

    def __init__(
        self,
        model: SceneModel,
        sensitivity: float = 1.0,
        follow: bool = True,
        patience: float = np.inf,
    ) -> None:
        self.model, self.sensitivity, self.follow = model, sensitivity, follow
        self.shift, self.explained, self.count = model.first_shift, 1.0, 0
        self._looks = [
            _Followed(look, neutral_scores(len(look.pictures)), patience) for look in model.looks
        ]
        self._current, self._unexplained = self._looks[0], 0
        # Reused, as fresh memory costs more than the learning itself.
        self._lesson = np.empty(model.shape, model.picture.dtype)
        self._earlier: Floats = np.empty(0)  # a thumbnail from a run of unexplained frames

    def separate(self, frame: Array, out: tuple[Floats, Floats] | None = None) -> FrameLayers:
        """The next frame's layers. The background and foreground are written to `out` if given."""
        model, dtype = self.model, self.model.picture.dtype
        check_frame(frame, self.count, model.picture.shape, model.dtype)
        layers = out or (np.empty(frame.shape, dtype), np.empty(frame.shape, dtype))
        values, background, foreground = (one.reshape(model.shape) for one in (frame, *layers))
        with own_threads():
            ignored = ignored_pixels(values, model.region)
            fit = self._explain(values, ignored)
            mask = self._split(fit, values, ignored, background, foreground, self.sensitivity)
            adopted = fit.followed in self._looks[len(model.looks) :]
            if (self.follow or adopted) and self.count % LEARN_EVERY == 0:
                # The background must not depend on the sensitivity.
                usual = (
                    mask
                    if self.sensitivity == 1
                    else self._split(fit, values, ignored, background, foreground, 1.0)
                )
                self._learn(fit, background, foreground, usual)
                if not self.count:
                    fit = self._fit(fit.followed, self.shift, values, ignored)
                    mask = self._split(
                        fit, values, ignored, background, foreground, self.sensitivity
                    )
        self.count += 1
        return FrameLayers(frame, *layers, mask)

    def _explain(self, values: Array, ignored: Flags | None) -> _Fit:
        """The look, shift and scores that fit best. A lasting new scene becomes a look itself."""
        model, current = self.model, self._current
        shift = self._align(current, values, ignored) if model.moving else self.shift
        fit = self._fit(current, shift, values, ignored)
        if agreement(fit.sizes) < 0.97 or fit.placed.in_view < 0.5:
            others = (
                self._fit(one, shift, values, ignored) for one in self._looks if one is not current
            )
            fit = min([fit, *others], key=lambda fit: fit.loss)
        lost = fit.placed.in_view < 0.5 or (
            len(fit.sizes) and agreement(fit.sizes) < model.explained
        )
        self._unexplained = self._unexplained + 1 if lost else 0
        # A large object may stay long, so the search for another cause thins out.
        if lost and (self._unexplained < 12 or self._unexplained % 16 < 4):
            fit = self._recover(fit, values, ignored)
        self.explained = agreement(fit.sizes)
        if self.explained > 0.5:
            fit.followed.scores = fit.scores
        self._current, self.shift = fit.followed, fit.placed.shift
        return fit

    def _recover(self, fit: _Fit, values: Array, ignored: Flags | None) -> _Fit:
        """A better fit, if the camera was nudged or the scene is new."""
        for one in self._looks:
            if not (self.model.moving and one is self._current):
                moved = self._fit(one, self._align(one, values, ignored), values, ignored)
                if moved.loss < fit.loss and agreement(moved.sizes) > max(
                    self.model.explained, 0.5
                ):
                    self._unexplained = 0
                    return moved
        if self._unexplained % 2:
            seen = in_units(values, self.model.unit, ignored)
            if self._is_new_scene(fit, seen):
                return self._fit(self._adopt(fit, seen), fit.placed.shift, values, ignored)
        return fit

    def _align(self, followed: _Followed, values: Array, ignored: Flags | None) -> Floats:
        look, factor = followed.look, survey_factor(self.model.shape)
        if followed.detail is None:
            followed.detail = detail(shrink(look.pictures[0], factor))
        seen = detail(shrink(in_units(values, self.model.unit, ignored), factor))
        guess = (self.shift - look.origin) / factor
        found = find_shift(followed.detail, seen, guess, self.model.moving)
        return self.shift if found is guess else found * factor + look.origin

    def _fit(
        self, followed: _Followed, shift: Floats, values: Array, ignored: Flags | None
    ) -> _Fit:
        placed = followed.place(shift, self.model)
        seen = in_units(
            values[*placed.probes],
            self.model.unit,
            None if ignored is None else ignored[*placed.probes],
        )
        scores, sizes = fit_scores(
            seen / placed.scale, placed.design, followed.scores, self.model.lit
        )
        usable = len(sizes) and placed.in_view >= 0.5
        loss = (
            np.log1p(sizes.clip(max=30)).mean() + np.log(placed.scale).mean() if usable else np.inf
        )
        return _Fit(followed, placed, scores, sizes, loss)

    def _is_new_scene(self, fit: _Fit, seen: Floats) -> bool:
        earlier, self._earlier = self._earlier, thumbnail(seen)
        if self._unexplained < 3:
            return False
        wavering = change(earlier, self._earlier) + self.model.floor
        known = View(thumbnail(fit.placed.pictures[0]), wavering)
        return fit.placed.in_view < 0.5 or differ(known, View(self._earlier, wavering))

    def _adopt(self, fit: _Fit, seen: Floats) -> _Followed:
        """A look made of one frame. The objects in it leave ghosts, so it has little patience."""
        old = fit.followed.look
        usual = fit.followed.fresh_noise[..., None]
        noise = np.broadcast_to(usual, (len(usual), *seen.shape[:2])).astype(np.float32)
        probes = choose_probes(seen[None], noise[0], np.random.default_rng(0))
        look = Look(seen[None], noise, probes, fit.placed.shift, old.tolerances)
        self._looks[len(self.model.looks) :] = [
            _Followed(look, neutral_scores(1), settings.WIDE_MEMORY)
        ]
        self._unexplained = 0
        return self._looks[-1]

    def _split(
        self,
        fit: _Fit,
        values: Array,
        ignored: Flags | None,
        background: Floats,
        foreground: Floats,
        sensitivity: float,
    ) -> Flags:
        """Fill in the background and the foreground, in the frame's own coordinates; and mask."""
        model, look, dtype = self.model, fit.followed.look, background.dtype
        pictures, noise = fit.placed.pictures, fit.placed.noise
        moved = pictures is not look.pictures or fit.followed not in self._looks[: len(model.looks)]
        scores, height = fit.scores * model.unit, len(values)
        gains = gain_polynomials(scores[None], model.shape).reshape(3, -1).astype(dtype)
        numbers = np.array([*value_range(model.dtype), *scores[OFFSET:]], dtype)
        down, flat = coordinates(height).astype(dtype), pictures.reshape(len(pictures), height, -1)
        gain = float(mean_gain(fit.scores))
        unrest = measure_unrest(fit.sizes, gain)
        evidence = np.empty((3, *values.shape[:2]), np.uint8)

        def split(rows: slice) -> None:
            behind, before = background[rows], foreground[rows]
            before[:] = values[rows]
            render(
                flat,
                rows.start,
                gains,
                down,
                numbers,
                behind.reshape(len(behind), -1),
                before.reshape(len(behind), -1),
            )
            if moved or ignored is not None:  # What the model doesn't cover is all background.
                unknown = np.isnan(behind[..., 0]) | (ignored is not None and ignored[rows])
                behind[unknown] = values[rows][unknown]
                before[unknown] = 0 * behind[unknown]
            evidence[:, rows] = weigh_pixels(
                before,
                behind,
                noise[:, rows],
                look.tolerances,
                unrest=unrest,
                gain=gain,
                unit=model.unit,
                sensitivity=sensitivity,
            )

        parallel_map(split, spans(height, settings.BAND_VALUES // values[0].size))
        mask = find_mask(evidence, look.tolerances.radius)
        if values.dtype.kind == "f":
            mask &= ~np.isnan(foreground[..., 0])
        return mask if ignored is None else mask & ~ignored

    def _learn(self, fit: _Fit, background: Floats, foreground: Floats, mask: Flags) -> None:
        """Move the still picture towards the frame, wherever no object is or one has settled."""
        followed, (height, width), look = fit.followed, mask.shape, fit.followed.look
        if followed.stays is None:
            followed.stays = np.zeros((2, mask.size), np.float32)
            followed.look = look = replace(
                look, pictures=look.pictures.copy(), noise=look.noise.copy()
            )
        covered = np.flatnonzero(hidden := dilate(mask, settings.MARGIN))
        # Something stays if it looks as it did, which the traffic on a busy road does not.
        shown = grey(in_units(foreground.reshape(mask.size, -1)[covered], self.model.unit))
        frames, earlier = followed.stays[:, covered]
        still = (
            np.abs(shown - earlier)
            < np.abs(shown) / 3 + settings.OUTLIER * fit.placed.noise[0].ravel()[covered]
        )
        followed.stays[0] = 0
        followed.stays[:, covered] = (frames := (frames + LEARN_EVERY) * still), shown
        settled = covered[frames > followed.patience]
        resting = frames > LEARN_EVERY
        if np.count_nonzero(resting & mask.ravel()[covered]) > mask.size / 1000:
            settled = np.union1d(
                settled, self._ghosts(fit, background, foreground, covered[resting])
            )
        scale = float(1 / self.model.unit / mean_gain(fit.scores))
        rate = scale * LEARN_EVERY / settings.FINE_MEMORY
        if self.model.dtype.kind == "f":
            foreground = np.nan_to_num(foreground)
        # Only beside far stronger objects is a soft, slow change sure to be no specimen.
        if look.tolerances.darker > settings.OUTLIER * median(fit.placed.scale):
            # The picture is of the whole recording, so the first frame has to catch up at once.
            faster = settings.FINE_MEMORY / (settings.WIDE_MEMORY if self.count else LEARN_EVERY)
            factor = max(round(mask.size**0.5 / 32), 2)
            some = np.s_[:: factor // 8 + 1, :: factor // 8 + 1]
            wide = shrink(foreground[some] * ~hidden[some][..., None], factor // some[0].step)
            wide = (faster * rate * wide).astype(self._lesson.dtype)
            cv2.resize(wide, (width, height), self._lesson)
        else:
            self._lesson[:] = 0
        lesson, pixels = self._lesson, self._lesson.reshape(mask.size, -1)
        kept = pixels[covered]
        cv2.scaleAdd(foreground, rate, lesson, lesson)
        pixels[covered], pixels[settled] = kept, scale * foreground.reshape(pixels.shape)[settled]
        placed = window(lesson, np.rint(fit.placed.shift - look.origin), look.pictures.shape[1:])
        look.pictures[0] += placed if placed is lesson else np.nan_to_num(placed)
        if len(settled):
            places = np.divmod(settled, width) + np.rint(look.origin - fit.placed.shift)[:, None]
            places = places.T.clip(0, np.subtract(look.noise.shape[1:], 1)).T.astype(int)
            look.noise[:, *places] = look.noise[:, *places].clip(followed.fresh_noise)
        followed.placed = None

    def _ghosts(
        self, fit: _Fit, background: Floats, foreground: Floats, resting: Indices
    ) -> Indices:
        """The resting pixels from which something has left. They need no patience."""
        step, width = survey_factor(self.model.shape), background.shape[1]
        picture, change = (
            in_units(one[::step, ::step], self.model.unit) for one in (background, foreground)
        )
        rows, columns = resting // width // step, resting % width // step
        wavering = grey(np.abs(change))
        wavering[rows, columns] = 0
        least = max(
            settings.OUTLIER * median(fit.placed.scale), fit.followed.look.tolerances.darker
        )
        ghosts = find_ghosts(picture, picture + change, wavering, least, np.inf)
        return resting[ghosts[rows, columns]]
