"""What is kept of each open track, and where it should be in the next frame."""

import numpy as np

from robustpca.base.types import Array, Flags, Floats
from robustpca.tracking import settings
from robustpca.tracking.neighbours import nearest
from robustpca.tracking.objects import SHAPE

TRACK = np.dtype(
    [
        ("particle", int),
        ("centre", float, 2),
        ("velocity", float, 2),
        ("shape", SHAPE),  # when it was last seen by itself
        ("sightings", int),
        ("missed", int),  # frames since it was seen
        ("excused", int),  # how many of those were bad
        ("sharing", bool),  # whether its region holds other tracks too
        ("hidden", int),  # frames for which it has lain wholly behind them
        ("clearance", float),  # the farthest that it has been from all others, in two radii
    ]
)


def is_distinct(tracks: Array) -> Flags:
    """Whether each was once well apart from the rest, and so is no fragment."""
    return tracks["clearance"] > settings.APART


def flow(tracks: Array, places: Floats) -> Floats:
    """The velocity that the tracks around each place share. In a swarm it is next to nothing."""
    known = tracks[tracks["sightings"] > 1]
    if len(known) < settings.FLOW_TRACKS or not len(places):
        return np.zeros_like(places)
    near = nearest(known["centre"], places, range(1, settings.FLOW_TRACKS + 1))[1]
    return np.median(known["velocity"][near], axis=1)


class Motion:
    """How this recording's objects move, as fading sums over their steps."""

    def __init__(self) -> None:
        self.kept = self.offered = 1e-9  # Their ratio is 1 for swimmers, and 0 for diffusion.
        self.errors = self.predictions = 0.0

    def predict(self, tracks: Array) -> tuple[Floats, Floats]:
        """Where each track should be, and how far from there it may be."""
        frames, size = 1 + tracks["missed"], tracks["shape"]["radius"]
        persistence = np.clip(self.kept / self.offered, 0, 1)
        # Until steps have been seen, they may be as long as an object is wide.
        error = (self.errors + 2 * size) / (self.predictions + 1)
        turn = settings.TURN * np.hypot(*tracks["velocity"].T)
        error = np.where(tracks["sightings"] > 1, error + turn, np.maximum(error, size))
        # In a crowd, a long step is a false link.
        spacing = nearest(tracks["centre"], tracks["centre"], [2])[0][:, 0]
        jump = np.clip(settings.SPACING * spacing, *np.multiply.outer(settings.REACH_RADII, size))
        reach = jump + settings.REACH_ERRORS * error * frames**0.5
        return tracks["centre"] + persistence * frames[:, None] * tracks["velocity"], reach

    def follow(self, tracks: Array, expected: Floats, centres: Floats, seen: Flags) -> None:
        """Move the tracks that were seen, and learn from their steps."""
        steps = (centres - tracks["centre"]) / (1 + tracks["missed"][:, None])
        known = seen & ~tracks["sharing"] & (tracks["sightings"] > 1)
        step, velocity = steps[known], tracks["velocity"][known]
        # Each track has the same say, so that one jump doesn't set the motion of all.
        say = velocity / ((step**2 + velocity**2).sum(axis=1, keepdims=True) + 1e-3)
        errors, fading = np.hypot(*(centres - expected)[known].T), settings.MOTION_MEMORY
        if len(errors):
            self.kept = fading * self.kept + np.vdot(say, step)
            self.offered = fading * self.offered + np.vdot(say, velocity)
            self.errors = fading * self.errors + errors.sum()
            self.predictions = fading * self.predictions + len(errors)
        gain = np.maximum(1 / tracks["sightings"].clip(1), settings.VELOCITY_GAIN) * seen
        tracks["velocity"] += gain[:, None] * (steps - tracks["velocity"])
        tracks["centre"][seen] = centres[seen]
        tracks["sightings"] += seen
        tracks["missed"] = np.where(seen, 0, tracks["missed"] + 1)
        tracks["excused"][seen] = 0
