"""Turn a file that has one sample a column, as gene tables do, into one with a sample a row."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from robustpca.base.errors import InputError
from robustpca.io.tables.names import column_names, loose, positions
from robustpca.io.tables.roles import find_labels
from robustpca.io.tables.spelling import Kind
from robustpca.io.tables.table import SURE_RUN, Body, ReadOptions, Table, in_order

# A sample in which nothing was measured is still a sample.
_NO_NUMBERS = ("empty", "only limits")
# Headers of a first column that names the variables by numbers, as Entrez does genes.
_NAMES = re.compile(r"(gene|entrez|probe|protein|feature|otu|variable|name)\D*")


def transpose(body: Body, options: ReadOptions) -> tuple[Body, ReadOptions, Table]:
    """The turned body, the options that are left for it, and the file's own form for results.

    The file's columns of labels describe its rows: the first of them names the variables. Its
    header becomes the first column.
    """
    names = column_names(body.header, body.kinds.shape[1])
    known = positions(names) if body.header else {}
    requests = [part for text in options.labels for part in _parts(text, known)]
    own = tuple(part for part in requests if loose(part) in known)
    found = find_labels(body, names, ReadOptions(labels=own), None)
    labels = {column: reason for column, reason in found.items() if reason not in _NO_NUMBERS}
    if (
        not labels
        and body.header
        and (_NAMES.fullmatch(loose(names[0])) or _starts_with_an_axis(body))
    ):
        labels = {0: "axis"}
    samples = [column for column in range(len(names)) if column not in labels]
    if not samples:
        raise InputError("it has no column of numbers to take for a sample")
    stored = Table(
        body.values[:, :0],
        [names[column] for column in samples],
        pd.DataFrame({names[at]: body.column(at) for at in labels}, range(len(body.values))),
        {names[column]: reason for column, reason in labels.items()},
        names,
        body.header,
        body.sheet,
        body.index,
        arrow=body.arrow,
        cells=body.cells,
    )
    left = replace(options, labels=tuple(part for part in requests if part not in own))
    return _turned(body, samples, stored), left, stored


def _parts(request: str, known: dict[str, int]) -> list[str]:
    """A list's names one by one, if any of them is a column of the file."""
    parts = [request] if loose(request) in known else request.split(",")
    return parts if any(loose(part) in known for part in parts) else [request]


def _starts_with_an_axis(body: Body) -> bool:
    """Wavelengths or masses run in order, and the spectrum beside them does not."""
    first, *others = body.values.T[:2]
    return len(first) >= SURE_RUN and in_order(first) and not any(map(in_order, others))


def _turned(body: Body, samples: list[int], stored: Table) -> Body:
    kinds, values = body.kinds.T[samples], body.values.T[samples]
    header, lead = None, int(body.header is not None)
    note = f"Took the file's {len(samples):,} columns of numbers for rows"
    if stored.why_label:
        naming = next(iter(stored.why_label))
        header = ["sample"] * lead + ["" if pd.isna(n) else str(n) for n in stored.labels[naming]]
        note += f", and its column {naming!r} for the variables' names"
        note += "".join(f"; {name!r} is no sample" for name in list(stored.why_label)[1:12])
    elif lead:
        header = ["sample", *column_names(None, len(body.values))]
    if lead:
        kinds = np.insert(kinds, 0, Kind.WORD, axis=1)
        values = np.insert(values, 0, np.nan, axis=1)
    cells = cache(lambda: pd.concat(map(body.column, samples), axis=1).copy())

    def column(place: int) -> pd.Series:
        if place < lead:
            return pd.Series(stored.variables)
        return cells().iloc[place - lead].reset_index(drop=True)

    notes = [*body.notes, note + "."]
    return Body(header, kinds, values, column, None, body.separator, notes=notes, transposed=True)
