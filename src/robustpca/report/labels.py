"""Call a table's rows what the user calls them."""

from itertools import combinations

import numpy as np
import pandas as pd

from robustpca.base.types import Indices
from robustpca.findings.labels import spelled
from robustpca.io.tables import Table
from robustpca.io.tables.dates import find_dates

# The labels that are tried in pairs, and the length of a text in a ranking.
_PAIRED, CELL_LENGTH = 5, 60


def row_names(data: Table) -> pd.Index:
    """The first label, or pair of them, that tells the rows apart. Else a RangeIndex from 1."""
    count, labels = len(data.values), data.labels
    for name in labels:
        # A file without a header has its columns named by numbers, which say nothing of a row.
        names = pd.Index(labels[name], name="label" if name.isdecimal() else name)
        if names.is_unique and not names.hasnans and "" not in names:
            if (dates := find_dates(labels[[name]])) is not None:
                return dates.rename(names.name)
            timed = data.why_label.get(name) in ("time axis", "dates")
            if timed and isinstance(data.clock, pd.DatetimeIndex) and data.clock.is_unique:
                return data.clock.rename(names.name)
            numbers = pd.to_numeric(names, errors="coerce")
            if not any((numbers == np.arange(count) + start).all() for start in (0, 1)):
                return numbers if data.why_label.get(name) == "time axis" else names
    times = data.time_index()
    if times is not None and times.nunique() > 0.9 * count:  # Clocks are put back in autumn.
        return times
    for pair in combinations(labels.columns[:_PAIRED], 2):
        both = labels[list(pair)]
        if both.nunique().between(2, count - 1).all() and not both.duplicated().any():
            return pd.MultiIndex.from_frame(both)
    return pd.RangeIndex(1, count + 1)


def label_columns(data: Table, names: pd.Index, rows: Indices) -> dict[str, list[str]]:
    """The headings and cells that say which rows a ranking lists."""
    numbers = {"Row": [str(row + 1) for row in rows]}
    if isinstance(names, pd.RangeIndex):
        shown = data.labels.iloc[rows, :2].astype(object).fillna("")
        return numbers | {f"{name} ": spelled(pd.Index(shown[name]), CELL_LENGTH) for name in shown}
    # The space keeps a user's heading apart from ours.
    heading = ", ".join(str(name or "Time") for name in names.names) + " "
    return {heading: spelled(names[rows], CELL_LENGTH, names)} | numbers
