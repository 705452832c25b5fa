"""Take the containers of other libraries as pandas' own, through their own `to_pandas`."""

import sys
from typing import Any

from robustpca.base.errors import InputError

_TIME_AXES = ("time", "t", "frame", "frames")
_ROWS, _COLUMNS = ("y", "row", "rows", "height", "lat"), ("x", "col", "column", "width", "lon")
_COLOURS = ("c", "s", "channel", "channels", "rgb", "color", "colour", "band")


def as_pandas(X: Any) -> Any:
    """A table or series of polars, Arrow, xarray, Dask or the like. All else stays as it is."""
    if hasattr(type(X), "collect") and hasattr(type(X), "columns"):  # polars' lazy frame
        X = X.collect()
    elif hasattr(X, "npartitions") and hasattr(X, "index"):  # Dask's frame, but not its array
        X = X.compute()
    if hasattr(type(X), "to_pandas") and len(_axes(X)) <= 2:
        X = _with_time_first(X).to_pandas() if _axes(X) else _indexed_by_time(X.to_pandas())
    pd = sys.modules.get("pandas")
    if pd and isinstance(X, pd.DataFrame | pd.Series) and isinstance(X.index.dtype, pd.ArrowDtype):
        return X.set_axis(plain_index(X.index))
    return X


def plain_index(index: Any) -> Any:
    """Dates that Arrow holds, as the DatetimeIndex that pandas' own functions need."""
    if index.dtype.kind not in "mM" or not hasattr(index.dtype, "pyarrow_dtype"):
        return index
    dates = index.array.__arrow_array__().to_pandas(date_as_object=False)
    return sys.modules["pandas"].Index(dates, name=index.name)


def in_frame_order(frames: Any) -> Any:
    """An xarray's axes in the order time, y, x and colour, as far as their names tell it."""
    if not (axes := _axes(frames)) or not hasattr(frames, "dtype"):
        return frames
    frames = _with_time_first(frames)
    frames = frames.squeeze([axis for axis in frames.dims[1:] if frames.sizes[axis] == 1])
    first, *others = frames.dims
    if len(others) > 1 and str(first).lower() in (*_ROWS, *_COLUMNS, *_COLOURS):
        raise InputError(f"none of the axes {axes} is time; name one 'time', or put it first")

    def rank(axis: Any) -> int:
        return 2 * (str(axis).lower() in _COLOURS) + (str(axis).lower() in _COLUMNS)

    return frames.transpose(first, *sorted(others, key=rank))


def _axes(X: Any) -> tuple[Any, ...]:
    return tuple(X.dims) if hasattr(type(X), "dims") and hasattr(type(X), "coords") else ()


def _with_time_first(X: Any) -> Any:
    timed = [axis for axis in X.dims if X[axis].dtype.kind in "mM"]
    timed += [axis for axis in X.dims if str(axis).lower() in _TIME_AXES]
    return X.transpose(*timed[:1], ...)


def _indexed_by_time(frame: Any) -> Any:
    """These libraries have no index, so their first column of dates stands for it."""
    pd = sys.modules["pandas"]
    if frame.ndim == 1 or not isinstance(frame.index, pd.RangeIndex):
        return frame
    kinds = {name: pd.api.types.infer_dtype(column) for name, column in frame.items()}
    timed = [name for name, kind in kinds.items() if kind.startswith(("date", "timedelta"))]
    return frame.set_index(timed[0]) if timed else frame
