"""The labels that sort a table's rows into a few kinds, such as species or batch."""

import numpy as np
import pandas as pd

from robustpca.base.types import Floats, Indices
from robustpca.findings.labels import span, spelled
from robustpca.findings.words import MARK

# A label with more values than this names rows rather than kinds of row. So does one with fewer
# rows for each value than the second figure.
MOST_KINDS, ROWS_A_KIND = 12, 3
# A kind explains some outliers if this share of them are of it, and the second share of its rows
# are among them. It takes a few rows to tell.
_OF_THE_OUTLIERS, _OF_THE_KIND, _FEWEST = 0.7, 0.5, 5
# A second label is worth a picture if it parts the rows by this share of the first one's measure.
_NEARLY = 0.25


def categories(labels: pd.DataFrame) -> pd.DataFrame:
    """The columns with a few values each. A blank is no value."""
    found = {}
    for name, label in labels.items():
        if label.iloc[:1000].nunique() <= MOST_KINDS + 1:
            known = label.mask(label.astype(str).str.strip() == "")
            if 2 <= known.nunique() <= min(MOST_KINDS, known.count() / ROWS_A_KIND):
                found[name] = known
    return pd.DataFrame(found, labels.index)


def most_telling(kinds: pd.DataFrame, scores: Floats) -> list[str]:
    """The column whose kinds lie furthest apart in the `scores`, by Kruskal and Wallis' measure,
    then any that come near it."""
    ranks = pd.DataFrame(scores).rank(pct=True) - 0.5

    def apart(name: str) -> float:
        means = ranks.groupby(kinds[name].to_numpy()).transform("mean")
        chance = (kinds[name].nunique() - 1) * ranks.var().sum()
        return float((means**2).sum().sum() - chance)

    found = pd.Series({name: apart(name) for name in kinds}).sort_values(ascending=False)
    return [found.index[0], *found[1:].loc[lambda rest: rest > _NEARLY * found.max()].index]


def shared_kind(kinds: pd.DataFrame, outliers: Indices) -> list[str]:
    """A sentence, if the outliers are much the same as the rows of one kind."""
    found = []
    for name, label in kinds.items():
        for kind, count in label.iloc[outliers].value_counts().head(1).items():
            whole = int((label == kind).sum())
            if count >= max(_OF_THE_OUTLIERS * len(outliers), _OF_THE_KIND * whole, _FEWEST):
                found.append((count / (whole + len(outliers)), name, kind, count, whole))
    if not found:
        return []
    _, name, kind, count, whole = found[int(np.argmax([overlap for overlap, *_ in found]))]
    which = "All" if count == len(outliers) else f"{count:,} of the"
    heading = spelled(pd.Index([f"column {name}" if str(name).isdecimal() else name]))[0]
    others = {0: "no other row does", 1: "1 other row does"}.get(
        whole - count, f"{whole - count:,} other rows do"
    )
    return [
        f"{which} {len(outliers):,} clear outliers have {span(pd.Index([kind]))} for "
        f"{MARK}{heading}{MARK}, and {others}: they may be another kind of row rather than errors."
    ]
