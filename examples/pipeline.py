"""Regress on principal components, from a table in which some rows were entered wrongly."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import TheilSenRegressor
from sklearn.pipeline import make_pipeline

import robustpca as rp

# Eight assays of each batch reflect two hidden traits, and the yield follows the second.
rng = np.random.default_rng(0)
traits = rng.normal(size=(400, 2)) * [3, 1]
assays = 20 + traits @ rng.normal(size=(2, 8)) + rng.normal(0, 0.2, (400, 8))
X = pd.DataFrame(assays, [f"batch {n}" for n in range(400)], [f"assay {c}" for c in "ABCDEFGH"])
y = 50 + 4 * traits[:, 1] + rng.normal(0, 0.5, 400)
train, test = slice(0, 300), slice(300, None)
X.iloc[10:300:25, 2] *= 10  # a slipped decimal point
X.iloc[20:300:25, 5] = 0  # a failed assay, entered as zero

# The regression must be robust too: a wrong row has wild scores on any components.
r_squared = {}
for name, reducer in {"classical": PCA(2), "robust": rp.RobustPCA(2)}.items():
    pipeline = make_pipeline(reducer, TheilSenRegressor(random_state=0)).fit(X[train], y[train])
    r_squared[name] = pipeline.score(X[test], y[test])
    print(f"R² on new batches with {name} components: {r_squared[name]:.2f}")

model = pipeline[0]
print(model.diagnose(X[train]).nsmallest(5, "p_value")[["p_value", "blame", "group"]])
rp.plots.outlier_map(model, X[train]).figure.savefig("outlier-map.png")
