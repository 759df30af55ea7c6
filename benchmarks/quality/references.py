"""Batch methods on real results. They read all the streamed results at once, before they answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import binom
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression

from benchmarks.quality.measures import Row
from benchmarks.quality.streams import Corpus

CLUSTERS = 40
LEVEL = 0.05


def k_means_and_regression(
    corpus: Corpus, streamed: Sequence[Row], unseen: Sequence[Row]
) -> tuple[list[Row], list[Any], list[float]]:
    """The gaps are the k-means clusters that pass a binomial test. Logistic regression gives the risk."""
    seen, probes = (corpus.embedded.vectors[[row["row"] for row in rows]] for rows in (streamed, unseen))
    failed = np.array([row["failed"] == "1" for row in streamed])
    model = KMeans(CLUSTERS, random_state=0).fit(seen)
    sizes, failures = np.bincount(model.labels_), np.bincount(model.labels_, failed)
    weak = np.flatnonzero(binom.sf(failures - 1, sizes, failed.mean()) < LEVEL).tolist()
    gaps = [{"id": n, "failure_rate": failures[n] / sizes[n], "category": None} for n in weak]
    risks = LogisticRegression().fit(seen, failed).predict_proba(probes)[:, 1]
    return gaps, model.predict(probes).tolist(), risks.tolist()
