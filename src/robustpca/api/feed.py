"""The results of a live feed, as they come."""

import warnings
from collections.abc import Iterator
from typing import Generic, Self, TypeVar

from robustpca.base.errors import UnreliableWarning
from robustpca.base.threads import limit_threads
from robustpca.video.live import Follower

Result = TypeVar("Result")


class Feed(Generic[Result]):
    """An iterator with one result for each frame. It warns when its verdict turns "unreliable".

    Attributes
    ----------
    verdict, cause
        As in `Layers`, for the latest frames.
    """

    def __init__(self, results: Iterator[Result], follower: Follower, n_jobs: int | None) -> None:
        self._results, self._follower, self._n_jobs = results, follower, n_jobs

    @property
    def cause(self) -> str | None:
        return self._follower.cause or None

    @property
    def verdict(self) -> str:
        return "unreliable" if self.cause else "clear"

    @property
    def overall_cause(self) -> str | None:
        """As `cause`, for all frames so far."""
        return self._follower.overall_cause or None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Result:
        before = self.cause
        # The limit holds while a frame is worked on, and not while the caller has it.
        with limit_threads(self._n_jobs):
            result = next(self._results)
        if self.cause and not before:
            message = f"the layers are unreliable from frame {self._follower.count}: {self.cause}"
            warnings.warn(message, UnreliableWarning, stacklevel=2)
        return result

    def close(self) -> None:
        """End it, and let go of the frames' source."""
        self._results = iter(())
