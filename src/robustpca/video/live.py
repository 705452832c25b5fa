"""Follow a feed: take up a new scene, let what stays join it, and refit it to past frames."""

from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from robustpca.base.threads import limit_threads, thread_count
from robustpca.base.types import Array, Flags, Floats
from robustpca.stats.robust import median
from robustpca.video import settings
from robustpca.video.bad_frames import FrameJudge
from robustpca.video.filters import own_threads
from robustpca.video.fit import fit_scene
from robustpca.video.lasting import Stays, repainted
from robustpca.video.looks import Thumbnail, change, differ, thumbnail
from robustpca.video.mask import Sighting, Tolerances, fit_tolerances, sight
from robustpca.video.model import Look, SceneModel, coarse_factor, ignored_pixels, in_units
from robustpca.video.refit import refit_look
from robustpca.video.sample import Reservoir, check_frame
from robustpca.video.scores import agreement, choose_probes, neutral_scores
from robustpca.video.step import Pose, find_pose, first_pose, is_searching, pose_in, split, view_of
from robustpca.video.verdict import MARGINAL, mask_cause, measure_mask


class Follower:
    """Give it each frame in turn. `scene` is the model as it is now, and the fitted one stays.

    The first `fitted` frames are those of the fit, which already holds all their change. What stays
    masked for `patience` frames joins the background.
    """

    def __init__(self, scene: SceneModel, fitted: float, patience: float, rank: int | None) -> None:
        self.scene, self.pose, self.count = scene, first_pose(scene), 0
        self.cause, self._causes = scene.cause, Counter[str]()
        self._latest: Floats = np.zeros(1)
        self._fitted, self._patience, self._rank = fitted, patience, rank
        self._reservoir, self._stays, self._judge = Reservoir(), Stays(), FrameJudge(scene)
        self._earlier: Floats = np.empty(0)  # a thumbnail from a run of unexplained frames
        self._adopted: int | None = None
        self._masked = 1.0  # the share of the last frame
        self._sightings: deque[Sighting] = deque(maxlen=settings.SIGHTINGS)
        self._fitted_tolerances = scene.looks[0].tolerances
        self._wait, self._due, self._troubled = settings.FIRST_REFIT, 0, 0
        self._refit: tuple[int, int, Look, Future[Look]] | None = None

    @property
    def overall_cause(self) -> str:
        """Why most frames so far are unreliable, or "". `cause` is of the latest."""
        return self._causes.most_common(1)[0][0] if self._causes else self.scene.cause

    def step(
        self, frame: Array, sensitivity: float, layers: Floats | None = None
    ) -> tuple[Flags, Pose, bool]:
        """The frame's mask and pose, and whether it is bad. Its two `layers` are filled in."""
        check_frame(frame, self.count, self.scene.picture.shape, self.scene.dtype)
        frame = frame.reshape(self.scene.shape)
        with own_threads():
            ignored = ignored_pixels(frame, self.scene.region)
            pose = self._place(frame, ignored)
            live = self.count >= self._fitted or self._index == self._adopted
            due = self.count % settings.REVIEW_EVERY == 0 and (live or self._patience < np.inf)
            self.count += 1
            if due and layers is None:
                layers = np.empty((2, *frame.shape), self.scene.picture.dtype)
            mask = split(self.scene, pose, frame, ignored, float(sensitivity), layers)
            bad = self._judge.is_bad(frame, pose.view.pictures[0], agreement(pose.sizes))
            bad = bool(self._is_torn(frame, mask) or bad)
            if live and not bad:
                self._reservoir.offer(frame, pose.view.shift, self._index)
            if due and layers is not None and not bad:
                # What is learnt must not depend on the sensitivity.
                usual = mask if sensitivity == 1 else split(self.scene, pose, frame, ignored)
                self._review(frame, ignored, usual, layers.reshape(2, *frame.shape), live)
        return mask, pose, bad

    def _is_torn(self, frame: Array, mask: Flags) -> bool:
        before, self._masked = self._masked, int(np.count_nonzero(mask)) / mask.size
        sudden = self._masked > before + settings.SUDDEN
        return sudden and self._judge.is_scrambled(frame, self.pose.view.pictures[0], mask)

    def _place(self, frame: Array, ignored: Flags | None) -> Pose:
        self.pose = find_pose(self.scene, frame, ignored, self.pose)
        if self._adopted not in (None, self._index) and not self.pose.lost:
            # A known look is back, so the new one was a passing thing, and may hold an object.
            self.scene = replace(self.scene, looks=self.scene.looks[:-1])
            self._adopted = self._refit = None
        if self.pose.lost % 2 and is_searching(self.pose.lost):
            self._take_up_a_new_scene(frame, ignored)
        if self._refit and self._refit[0] == self.count:
            self._hand_over(frame, ignored)
        return self.pose

    @property
    def _index(self) -> int:
        return self.scene.looks.index(self.pose.view.look)

    def _review(
        self, frame: Array, ignored: Flags | None, mask: Flags, layers: Floats, live: bool
    ) -> None:
        scene, pose, adopted = self.scene, self.pose, self._index == self._adopted
        look = pose.view.look
        # A look that is made of one frame has the ghosts of that frame's objects.
        patience = min(self._patience, settings.GHOST_PATIENCE) if adopted else self._patience
        settled, resting = self._stays.update(scene, pose, layers[0], layers[1], mask, patience)
        if len(settled):
            look = repainted(scene, pose, settled, layers[1])
        if live:
            look = replace(look, tolerances=self._tolerances(layers[1], mask))
        self._replace(self._index, look)
        if live and (adopted or resting or _is_stale(pose)):
            self._schedule()
        if live and self.count % settings.JUDGE_EVERY == 1:
            self._give_verdict(measure_mask(scene, pose, frame, ignored, mask))

    def _give_verdict(self, measures: Floats) -> None:
        """Refits can mend the fit's marginal masks, but none of its other faults."""
        self._latest = settings.VERDICT_MEMORY * self._latest + measures
        if self._latest[0] > 2 * measures[0]:  # One frame is no trend.
            lasting = "" if self.scene.cause == MARGINAL else self.scene.cause
            self.cause = lasting or mask_cause(self._latest, bool(self.cause))
            self._causes[self.cause] += 1

    def _tolerances(self, foreground: Floats, mask: Flags) -> Tolerances:
        """Those of the fit, widened for stronger or larger objects than it has seen."""
        step, view = coarse_factor(self.scene.shape), self.pose.view
        self._sightings.append(
            sight(in_units(foreground[::step, ::step], self.scene.unit), mask[::step, ::step])
        )
        seen, picture = list(self._sightings), view.pictures[0][*view.probes]
        found = [
            fit_tolerances(some, picture) for some in (seen[-settings.LATEST_SIGHTINGS :], seen)
        ]
        darker, brighter, _, radius = np.max(found, axis=0).tolist()
        least = self._fitted_tolerances
        return Tolerances(
            max(darker, least.darker),
            max(brighter, least.brighter),
            least.spike,
            max(step * radius, least.radius),
        )

    def _schedule(self) -> None:
        """Refits come less and less often, until the feed has been calm for as long."""
        if self.count - self._troubled > self._wait:
            self._wait, self._due = settings.FIRST_REFIT, min(self._due, self.count)
        self._troubled, index, scene = self.count, self._index, self.scene
        frames, shifts = self._reservoir.of_look(index)
        if self._refit or self.count < self._due or len(frames) < settings.FIRST_REFIT:
            return
        cold, rng = index == self._adopted, np.random.default_rng(self.count)

        def refit() -> Look:
            with limit_threads(1), own_threads():
                if not cold:
                    return refit_look(scene, scene.looks[index], frames, shifts)
                new = fit_scene(frames, self._rank, scene.region, rng, like=scene)
                return replace(
                    new.looks[0], origin=new.looks[0].origin + shifts[0] - new.first_shift
                )

        # The refit runs beside the feed, and takes over at a fixed frame, so that results repeat.
        pool = ThreadPoolExecutor(1)
        self._refit = self.count + settings.REFIT_LAG, index, scene.looks[index], pool.submit(refit)
        pool.shutdown(wait=thread_count() == 1)
        self._due, self._wait = self.count + self._wait, min(2 * self._wait, settings.LAST_REFIT)

    def _hand_over(self, frame: Array, ignored: Flags | None) -> None:
        assert self._refit
        (_, index, start, job), self._refit = self._refit, None
        look, now = job.result(), self.scene.looks[index]
        if now.pictures is not start.pictures and now.pictures.shape == look.pictures.shape:
            settled = (np.abs(now.pictures[0] - start.pictures[0]) > 0).any(axis=-1)  # meanwhile
            look.pictures[:, settled] = now.pictures[:, settled]
        if index == self._adopted and len(self._reservoir) > 2 * settings.FIRST_REFIT:
            self._adopted = None
        self._replace(index, replace(look, tolerances=now.tolerances))
        self.pose = pose_in(self.scene, self.pose.view, frame, ignored, self.pose)

    def _replace(self, index: int, look: Look) -> None:
        looks, view = list(self.scene.looks), self.pose.view
        if looks[index] is view.look:
            same = look.pictures is view.look.pictures
            scores = (
                self.pose.scores
                if len(look.pictures) == len(view.pictures)
                else neutral_scores(len(look.pictures))
            )
            view = view._replace(look=look) if same else view_of(self.scene, look, view.shift)
            self.pose = self.pose._replace(view=view, scores=scores)
        looks[index] = look
        self.scene = replace(self.scene, looks=tuple(looks))

    def _take_up_a_new_scene(self, frame: Array, ignored: Flags | None) -> None:
        """Unexplained frames that agree with one another, and not with the look, become one."""
        scene, view, seen = self.scene, self.pose.view, in_units(frame, self.scene.unit, ignored)
        earlier, self._earlier = self._earlier, thumbnail(seen)
        # A new look holds its frame's objects, so in a fitted clip it is the last resort.
        alike = self.count < self._fitted and agreement(self.pose.sizes) > settings.UNLIKE_SCENE
        if self.pose.lost < 3 or alike:
            return
        wavering = change(earlier, self._earlier) + scene.floor
        known = Thumbnail(thumbnail(view.pictures[0]), wavering)
        if view.in_view >= 0.5 and not differ(known, Thumbnail(self._earlier, wavering)):
            return
        usual = view.look.fresh_noise[..., None]
        noise = np.broadcast_to(usual, (len(usual), *seen.shape[:2])).astype(np.float32, order="C")
        probes = choose_probes(seen[None], noise[0], np.random.default_rng(0))
        look = Look(seen[None], noise, probes, view.shift, view.look.tolerances)
        looks = [one for at, one in enumerate(scene.looks) if at != self._adopted][
            : settings.MOST_LOOKS
        ]
        self.scene, self._adopted, self._refit = (
            replace(scene, looks=(*looks, look)),
            len(looks),
            None,
        )
        self._reservoir, self._stays, self._wait, self._due = (
            Reservoir(),
            Stays(),
            settings.FIRST_REFIT,
            0,
        )
        self.pose = pose_in(
            self.scene, view_of(self.scene, look, view.shift), frame, ignored, self.pose
        )


def _is_stale(pose: Pose) -> bool:
    """Whether the residuals have outgrown the noise. A channel has that of the colour too."""
    noise = pose.view.noise[:, *pose.view.probes]
    channel = np.sqrt(1 + 2 / 3 * ((noise[2:] / noise[0]) ** 2).sum(axis=0))
    return bool(median(pose.sizes) > settings.STALE * median(channel))
