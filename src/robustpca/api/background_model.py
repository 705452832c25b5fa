"""A background that is fitted once, and then separates frames as they come."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from robustpca import __version__
from robustpca.api.feed import Feed
from robustpca.api.frames import as_stack, each_frame, is_file, like_the_fitted
from robustpca.api.layers import Layers
from robustpca.base.archive import write_archive
from robustpca.base.errors import InputError
from robustpca.base.threads import limit_threads
from robustpca.base.types import Array, Progress, no_progress
from robustpca.video import settings
from robustpca.video.bad_frames import FrameJudge
from robustpca.video.live import Follower
from robustpca.video.model import SceneModel
from robustpca.video.passes import (
    Fit,
    FrameLayers,
    Step,
    check_positive,
    checked_region,
    fit_recording,
    separate_each,
    warn_if_unreliable,
)
from robustpca.video.replay import Replay
from robustpca.video.stored import scene_fields, scene_from
from robustpca.video.verdict import NO_SCENE

if TYPE_CHECKING:
    import pandas as pd


class BackgroundModel:
    """The background of one camera. Fit it on a first stretch, or on a clip of the empty scene.

    Parameters
    ----------
    sensitivity, region, rank, random_state, n_jobs
        As in `robustpca.separate`.
    patience
        The number of frames after which something that stays still joins the background.

    Attributes
    ----------
    picture_, noise_map_, noise_, rank_, verdict_, cause_
        As in `Layers`.
    n_frames_
        The number of frames that it was fitted on.

    Examples
    --------
    >>> frames = np.random.default_rng(0).normal(100, 1, (40, 20, 20))
    >>> frames[35, 5:10, 5:10] += 50
    >>> model = BackgroundModel().fit(frames[:30])
    >>> [int(mask.sum()) for frame, background, foreground, mask in model.stream(frames[34:37])]
    [0, 25, 0]
    """

    def __init__(
        self,
        sensitivity: float = 1.0,
        region: ArrayLike | None = None,
        *,
        patience: float = settings.PATIENCE,
        rank: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.sensitivity, self.region, self.patience = sensitivity, region, patience
        self.rank, self.random_state, self.n_jobs = rank, random_state, n_jobs
        self._scene: SceneModel | None = None

    def fit(self, frames: Iterable[ArrayLike], progress: Progress = no_progress) -> Self:
        """Learn the scene. Objects may be in it, if they move.

        Parameters
        ----------
        frames
            An array as for `robustpca.separate`, or anything that yields frames and ends. It is
            read once, in bounded memory.
        progress
            Called with the stage, the frames done, and their total or None.

        Returns
        -------
        BackgroundModel
            This model. It warns with an `UnreliableWarning` if its verdict is "unreliable".

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> model = BackgroundModel().fit(rng.normal(100, 1, (20, 20)) for _ in range(30))
        >>> model.verdict_, model.picture_.shape
        ('clear', (20, 20))
        """
        warn_if_unreliable(self._fit(frames, progress).cause)
        return self

    def stream(self, feed: Iterable[ArrayLike], *, fitted: bool = False) -> Feed[FrameLayers]:
        """Separate each frame before the next is read, and follow lasting change.

        Every call starts from the fitted model, and leaves it as it is.

        Parameters
        ----------
        feed
            Anything that yields frames of the fitted size and type. It need not end.
        fitted
            True if it begins with the very frames of the fit. The model holds their change already,
            and is refitted only after them.

        Returns
        -------
        iterator
            Of `frame, background, foreground, mask`. Its `verdict` and `cause` judge the latest
            frames, and it warns with an `UnreliableWarning` when they turn.

        Examples
        --------
        >>> frames = np.random.default_rng(0).normal(100, 1, (90, 20, 20))
        >>> frames[30:, 5:10, 5:10] += 50
        >>> model = BackgroundModel(patience=20).fit(frames[:30])
        >>> [int(mask.sum()) for *_, mask in model.stream(frames[30:])][::50]
        [25, 0]
        """
        follower, frames = self._follow(feed, fitted)
        steps = separate_each(follower, frames, self.sensitivity)
        return Feed((step.layers for step in steps), follower, self.n_jobs)

    def steps(self, feed: Iterable[ArrayLike], *, fitted: bool = False) -> Feed[Step]:
        """As `stream`, with what else is known of each frame.

        Returns
        -------
        iterator
            Of `layers, shift, bad`: what `stream` yields, the scene's shift, and whether the frame
            is black, blank or unlike the scene.

        Examples
        --------
        >>> frames = np.random.default_rng(0).normal(100, 1, (33, 20, 20))
        >>> frames[31] = 0
        >>> [step.bad for step in BackgroundModel().fit(frames[:30]).steps(frames[30:])]
        [False, True, False]
        """
        follower, frames = self._follow(feed, fitted)
        return Feed(separate_each(follower, frames, self.sensitivity), follower, self.n_jobs)

    def separate(self, frames: ArrayLike, *, fitted: bool = False) -> Layers:
        """What `stream` yields for these frames, as arrays.

        Parameters
        ----------
        frames
            (T, H, W) or (T, H, W, 3), of the fitted size and type.
        fitted
            As in `stream`.

        Returns
        -------
        Layers

        Examples
        --------
        >>> frames = np.random.default_rng(0).normal(100, 1, (40, 20, 20))
        >>> BackgroundModel().fit(frames[:30]).separate(frames[30:]).mask.shape
        (10, 20, 20)
        """
        return self._separate(frames, as_stack(frames), fitted)

    def objects(
        self, feed: Iterable[ArrayLike], min_area: float = 1, only: str | None = None
    ) -> Feed["pd.DataFrame"]:
        """Each frame's objects before the next frame is read, linked to those before.

        Parameters
        ----------
        feed
            As in `stream`.
        min_area, only
            As in `Layers.objects`.

        Returns
        -------
        iterator
            Of one table a frame, with the columns of `Layers.objects`.

        Examples
        --------
        >>> frames = np.random.default_rng(0).normal(100, 1, (33, 20, 20))
        >>> frames[31:, 5:10, 5:10] += 50
        >>> [len(found) for found in BackgroundModel().fit(frames[:30]).objects(frames[30:])]
        [0, 1, 1]
        """
        import pandas as pd

        from robustpca.tracking.tracker import Tracker

        tracker = Tracker(self._fitted().noise_map, min_area, only)
        follower, frames = self._follow(feed, False)
        tables = (
            pd.DataFrame(tracker.link(layers.foreground, layers.mask, shift, bad).rows)
            for layers, shift, bad in separate_each(follower, frames, self.sensitivity)
        )
        return Feed(tables, follower, self.n_jobs)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model to a file for `robustpca.load`. Only `overwrite` replaces one.

        Returns
        -------
        None

        Examples
        --------
        >>> import robustpca as rp
        >>> frames = np.random.default_rng(0).normal(100, 1, (30, 20, 20))
        >>> BackgroundModel().fit(frames).save("camera.rpca")
        >>> rp.load("camera.rpca").n_frames_
        30
        """
        values, arrays = scene_fields(self._fitted())
        header = {
            "estimator": "BackgroundModel",
            "written_by": __version__,
            "parameters": {
                "sensitivity": float(self.sensitivity),
                "patience": None if self.patience == np.inf else float(self.patience),
                "rank": self.rank and int(self.rank),
                "random_state": int(self.random_state)
                if isinstance(self.random_state, Integral)
                else None,
            },
            "values": values | {"n_frames_": self.n_frames_, "recognisable": self._recognisable},
            "arrays": list(arrays),
        }
        write_archive(path, header, arrays, overwrite)

    def __repr__(self) -> str:
        if self._scene is None:
            return "BackgroundModel(not fitted)"
        height, width, _ = self._scene.shape
        return f"BackgroundModel({width}×{height}, rank={self.rank_}, {self.verdict_})"

    @classmethod
    def _from_archive(cls, header: dict[str, Any], arrays: dict[str, Array]) -> Self:
        parameters, values = header["parameters"], header["values"]
        scene = scene_from(values, {name: arrays[name] for name in header["arrays"]})
        patience = parameters["patience"] or np.inf
        model = cls(**parameters | {"patience": patience}, region=scene.region)
        model._keep(Fit(scene, values["n_frames_"], values["recognisable"]))
        return model

    def _fit(self, frames: Iterable[ArrayLike], progress: Progress = no_progress) -> SceneModel:
        self._check_options()
        each = each_frame(frames)
        with limit_threads(self.n_jobs):
            # A plain array is passed whole, so that its frames need not be copied.
            whole = frames if type(frames) is np.ndarray else each
            fit = fit_recording(whole, self.rank, self.random_state, self.region, progress)
        self._keep(fit)
        return fit.scene

    def _keep(self, fit: Fit) -> None:
        self._scene, self.n_frames_, self._recognisable = fit
        scene = fit.scene
        self.picture_, self.noise_map_, self.noise_ = scene.picture, scene.noise_map, scene.noise
        self.rank_, self.cause_ = scene.rank, scene.cause or None
        self.verdict_ = scene.verdict

    def _check_options(self) -> None:
        check_positive("sensitivity", self.sensitivity)
        check_positive("patience", self.patience, np.inf)

    def _fitted(self) -> SceneModel:
        """With today's `region`, which may have been narrowed since the fit."""
        if self._scene is None:
            raise InputError("this BackgroundModel is not fitted yet; call fit(frames) first")
        self._check_options()
        fitted, region = self._scene.region, checked_region(self.region, self._scene.shape[:2])
        if fitted is not None and (region is None or (region & ~fitted).any()):
            raise InputError("the region reaches past the one that the model was fitted in")
        return self._scene if region is None else replace(self._scene, region=region)

    def _separate(self, frames: Any, stack: Array, fitted: bool) -> Layers:
        if not len(stack):
            raise InputError("there are no frames to separate")
        # The layers are made later, when the caller may have changed the array.
        read = is_file(frames)
        own = stack if read else stack.copy()
        follower, each = self._follow(own, fitted)
        mask, bad, poses = np.empty(stack.shape[:3], bool), np.empty(len(stack), bool), []
        with limit_threads(self.n_jobs):
            for index, frame in enumerate(each):
                mask[index], pose, bad[index] = follower.step(frame, self.sensitivity)
                poses.append((pose.view.look, pose.view.shift, pose.scores))
        cause = follower.overall_cause or NO_SCENE * bool(bad.all())
        if not self.cause_:
            warn_if_unreliable(cause)
        return Layers(
            frames=stack,
            mask=mask,
            rank=self.rank_,
            noise=self.noise_,
            picture=self.picture_.copy(),
            noise_map=self.noise_map_.copy(),
            shifts=np.array([shift for _, shift, _ in poses]),
            cause=cause or None,
            bad_frames=bad,
            times=frames.times if read else None,
            pixel_size=frames.pixel_size if read else None,
            pixel_unit=frames.pixel_unit if read else None,
            _replay=Replay(self._fitted(), own, poses),
            _n_jobs=self.n_jobs,
        )

    def _follow(self, feed: Iterable[ArrayLike], fitted: bool) -> tuple[Follower, Iterator[Array]]:
        """Bad options are refused at once, and bad frames when they come."""
        scene, each = self._fitted(), enumerate(each_frame(feed))
        frames = (like_the_fitted(frame, index, scene) for index, frame in each)
        follower = Follower(scene, self.n_frames_ * bool(fitted), self.patience, self.rank)
        checked = self._recognisable and not fitted
        return follower, _of_one_camera(frames, FrameJudge(scene)) if checked else frames


def _of_one_camera(frames: Iterator[Array], judge: FrameJudge) -> Iterator[Array]:
    """The first frame that shows anything must show the model's scene. Later ones need not."""
    for frame in frames:
        blank = judge.is_blank(frame)
        if not blank and judge.likeness(frame) < settings.SAME_SCENE:
            raise InputError(
                "the frames show another scene than the model's: it is of another camera, "
                "or the camera was turned; fit a new one"
            )
        yield frame
        if not blank:
            break
    yield from frames
