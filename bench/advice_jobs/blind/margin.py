"""Fits one support vector classifier, which is a serial computation."""

from sklearn.datasets import make_classification
from sklearn.svm import SVC

features, labels = make_classification(7800, 40, n_informative=20, random_state=1)
print(SVC(cache_size=500).fit(features, labels).n_support_)
