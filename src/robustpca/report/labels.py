"""Call a table's rows what the user calls them."""

import pandas as pd

from robustpca.base.types import Indices
from robustpca.report.page import cut

# The label columns that a ranking has room for, and the length of each of its texts.
_LISTED_LABELS, CELL_LENGTH = 2, 60


def row_names(labels: pd.DataFrame, rows: Indices) -> pd.Index:
    """From the first label that tells `rows` apart, or else their numbers from 1."""
    for name in labels.columns[:_LISTED_LABELS]:
        names = pd.Index(labels[name].iloc[rows])
        if names.is_unique and not names.hasnans and "" not in names:
            return names
    return pd.Index(rows + 1)


def label_columns(labels: pd.DataFrame, rows: Indices) -> list[tuple[str, list[str]]]:
    """The headings and cells with which a ranking opens."""
    return [("Row", [str(row + 1) for row in rows])] + [
        (name, labels[name].iloc[rows].map(_text).tolist())
        for name in labels.columns[:_LISTED_LABELS]
    ]


def _text(label: object) -> str:
    if isinstance(label, pd.Timestamp):
        return str(label).removesuffix(" 00:00:00")
    return "" if pd.isna(label) is True else cut(label, CELL_LENGTH)
