"""The peers for bad cells. Each returns (low rank, sparse), or the low-rank part alone if plain."""

import contextlib
import io

import numpy as np
from sklearn.utils.extmath import randomized_svd


def plain_svd(X, rank):
    left, values, right = randomized_svd(X, rank, random_state=0)
    return left * values @ right


def pyrpca(X):
    from pyrpca import rpca_pcp_ialm

    return rpca_pcp_ialm(X, 1 / np.sqrt(max(X.shape)), verbose=False)


def rpca(X, rank):
    """It centres the data, which costs it one more component."""
    from rpca import RobustPCA

    with contextlib.redirect_stdout(io.StringIO()):
        model = RobustPCA(n_components=rank + 1, tol=1e-8, verbose=False).fit(X)
    return model.low_rank_ + model.mean_, model.sparse_
