"""Principal component analysis of data that contains gross errors."""

import lazy_loader

__version__ = "0.3.0"
# The names are those of __init__.pyi. Each is loaded on first use, so that `robustpca --help` and
# `decompose` don't wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
