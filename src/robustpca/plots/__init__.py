"""Plots of fitted models and of results. Each draws on `ax`, or on a new figure, and returns it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robustpca.plots.alarms import control_chart
    from robustpca.plots.cells import cell_map
    from robustpca.plots.columns import profiles, scatter_matrix
    from robustpca.plots.components import biplot, loadings, scores, scree
    from robustpca.plots.distances import dd_plot, outlier_map
    from robustpca.plots.recordings import activity, strip
    from robustpca.plots.traces import trace

__all__ = [
    "activity",
    "biplot",
    "cell_map",
    "control_chart",
    "dd_plot",
    "loadings",
    "outlier_map",
    "profiles",
    "scatter_matrix",
    "scores",
    "scree",
    "strip",
    "trace",
]

# Loaded on first use, so that a recording's report doesn't wait for matplotlib.
_MODULES = {
    "alarms": ("control_chart",),
    "cells": ("cell_map",),
    "columns": ("profiles", "scatter_matrix"),
    "components": ("biplot", "loadings", "scores", "scree"),
    "distances": ("dd_plot", "outlier_map"),
    "recordings": ("activity", "strip"),
    "traces": ("trace",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
