"""One meaning of `random_state` for every function."""

from numbers import Integral
from typing import Any

import numpy as np

from robustpca.base.errors import InputError


def seed_from(random_state: Any) -> int:
    """One seed from whatever NumPy or scikit-learn would take as a random state."""
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    try:
        return int(np.random.default_rng(random_state).integers(2**32))
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be a whole number from 0, a generator or None, not {random_state!r}"
        ) from None
