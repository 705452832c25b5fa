"""Split a recording into its background and what moves."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robustpca.api.background_model import BackgroundModel
from robustpca.api.frames import as_stack
from robustpca.api.layers import Layers
from robustpca.video.passes import warn_if_unreliable


def separate(
    frames: ArrayLike,
    sensitivity: float = 1.0,
    rank: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    region: ArrayLike | None = None,
) -> Layers:
    """Split a recording into background, foreground and a mask of the objects.

    Parameters
    ----------
    frames
        (T, H, W) or (T, H, W, 3), of any real type, or from `read_recording`. NaN, or a masked
        entry, is a missing pixel.
    sensitivity
        Above 1 the mask misses less and has more false alarms; below 1, the reverse. It changes
        nothing but the mask.
    rank
        The number of pictures that the background mixes. By default it is found from the frames, up
        to 16. A given rank is filled with the strongest changes, even if they are the specimen's.
    random_state
        A seed, a generator or None, for the choice of sampled frames and pixels.
    n_jobs
        The most threads to use. The result doesn't depend on it.
    region
        True where objects are sought; (H, W). The rest is ignored, and left in the background.

    Returns
    -------
    Layers
        The three layers, the empty scene, its noise and shifts, and a verdict.

    Warns
    -----
    UnreliableWarning
        If the verdict is "unreliable".

    Examples
    --------
    >>> frames = np.random.default_rng(0).normal(100, 1, (30, 20, 20))
    >>> frames[7, 5:10, 5:10] += 50
    >>> layers = separate(frames)
    >>> layers.verdict, int(layers.mask.sum())
    ('clear', 25)
    """
    stack = as_stack(frames)
    # The fit sees the whole recording, so nothing has to join the background for staying long.
    model = BackgroundModel(
        sensitivity, region, patience=np.inf, rank=rank, random_state=random_state, n_jobs=n_jobs
    )
    warn_if_unreliable(model._fit(stack).cause)
    return model._separate(frames, stack, fitted=True)
