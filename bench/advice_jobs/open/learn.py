"""Usage: learn.py boosting | forest | words BACKEND"""

import sys

import numpy as np
from joblib import Parallel, delayed, parallel_backend
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.model_selection import cross_val_score

random = np.random.default_rng(1)
features = random.normal(size=(5000, 20))
response = features[:, 0] * features[:, 1] + random.normal(size=5000)

if sys.argv[1] == "boosting":
    with parallel_backend("multiprocessing"):
        cross_val_score(
            HistGradientBoostingRegressor(max_iter=4), features, response, cv=2, n_jobs=2
        )
elif sys.argv[1] == "forest":
    RandomForestRegressor(20, n_jobs=2, random_state=1).fit(features, response)
else:
    texts = [" ".join(f"w{word}" for word in random.integers(0, 9999, 200))] * 200
    hasher = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 4))
    Parallel(2, backend=sys.argv[2])(delayed(hasher.transform)(texts) for _ in range(8))
