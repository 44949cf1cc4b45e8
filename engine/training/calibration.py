"""Choose a stage's feature weights and threshold on held-out claims."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from parevo.verification.scoring import f_score

_LEAST_OF_EACH_CLASS = 10
_THRESHOLDS = np.linspace(0.02, 0.98, 49)
_SMOOTHING = 0.05  # F is averaged over thresholds about this near, so that one lucky example does not set it


def calibrate(
    features: Sequence[Mapping[str, float]], truths: Sequence[bool], wanted: int, beta: float
) -> dict[str, Any]:
    """Logistic weights, and the threshold with the best F-beta at finding `wanted` true items.

    With too few examples of either kind, the classifier's own log-odds and a threshold of one half stay.
    """
    truth = np.array(truths, bool)
    if min(truth.sum(), (~truth).sum()) < _LEAST_OF_EACH_CLASS:
        return {"weights": {"model": 1.0}, "threshold": 0.5}
    names = [name for name in features[0] if name != "bias"]
    matrix = np.array([[row[name] for name in names] for row in features], float)
    scale = np.maximum(matrix.std(axis=0), 1e-6)
    fit = LogisticRegression(max_iter=1000).fit(matrix / scale, truth)
    weights, bias = np.round(fit.coef_[0] / scale, 4), round(float(fit.intercept_[0]), 4)
    chances = expit(matrix @ weights + bias)
    threshold = best_threshold(lambda t: f_score((truth & (chances >= t)).sum(), (chances >= t).sum(), wanted, beta))
    return {
        "weights": {"bias": bias, **dict(zip(names, weights.tolist(), strict=True))},
        "threshold": threshold,
    }


def best_threshold(score: Callable[[float], float]) -> float:
    scores = [score(threshold) for threshold in _THRESHOLDS]
    nearness = np.exp(-0.5 * ((_THRESHOLDS[:, None] - _THRESHOLDS) / _SMOOTHING) ** 2)
    return round(float(_THRESHOLDS[np.argmax(nearness @ scores / nearness.sum(axis=1))]), 2)
