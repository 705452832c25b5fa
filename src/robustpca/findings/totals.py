"""What a repair does to the total of each column of a log."""

import numpy as np
import pandas as pd

from robustpca.base.types import Flags, Floats
from robustpca.findings.labels import name_lines
from robustpca.findings.words import share


@np.errstate(over="ignore", invalid="ignore")  # A wild reading may overflow.
def totals_of(values: Floats, written: Floats, expected: Floats, cells: Flags) -> pd.DataFrame:
    """A row for each column, over those of its `cells` that the file has.

    `replacing`, `filling` and `rest` are the changes by the readings that were replaced, by the
    gaps that were filled and, were they replaced too, by the unusual readings that were kept. They
    are shares of the sum of the readings' sizes, as the total itself may be near 0.
    """
    read = values == values
    changes = {
        "replacing": (read & (written != values), np.nan_to_num(written) - values),
        "filling": (~read & (written == written) & cells, written),
        "rest": ((written == values) & (expected != values), expected - values),
    }
    size = np.nansum(np.abs(values), axis=0)
    found = {"before": np.nansum(values, axis=0), "after": np.nansum(written, axis=0, where=cells)}
    for name, (changed, amounts) in changes.items():
        found[name] = np.nansum(amounts, axis=0, where=changed) / np.where(size > 0, size, 1)
        found[f"{name}_cells"] = changed.sum(axis=0)
    return pd.DataFrame(found)


def signed(change: float) -> str:
    text = share(abs(change))
    return text if not change or text.startswith("under") else "+−"[int(change < 0)] + text


def largest_change(totals: pd.DataFrame, columns: pd.Index) -> list[str]:
    changes = totals["replacing"].fillna(0).to_numpy()
    if not changes.any():
        return []
    at = np.abs(changes).argmax(keepdims=True)
    whose = f"the total of {name_lines(columns, at, 'column')}" if len(columns) > 1 else "the total"
    way = "raised" if changes[at] > 0 else "lowered"
    others = ", and no other by as much" * int(np.count_nonzero(changes) > 1)
    return [f"Replacing {way} {whose} by {share(abs(changes[at[0]]))}{others}."]
