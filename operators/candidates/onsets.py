"""When runs of failures began. A run is their sorted places in the context's order of arrival."""

import numpy as np

STRAY = 0.1  # the share of a run that may come before its onset


def onset(run: np.ndarray, span: range) -> int:
    """Return the first place that is about as likely as any. Failures before it are strays."""
    evidence = _evidence(run, run, span)
    return int(run[(evidence >= evidence.max() - 2).argmax()])


def began_together(one: np.ndarray, other: np.ndarray, span: range) -> float:
    """Return the log Bayes factor for one onset against two. Half of all runs were always there."""
    onsets = np.unique(np.concatenate([[span.start], one, other]))
    prior = np.log(np.concatenate([[1], np.diff(onsets) / len(span)]) / 2)
    first, second = _evidence(one, onsets, span), _evidence(other, onsets, span)
    both, *apart = (np.logaddexp.reduce(prior + each) for each in (first + second, first, second))
    return float(both - sum(apart))


def _evidence(run: np.ndarray, onsets: np.ndarray, span: range) -> np.ndarray:
    """Return the log-likelihood of each onset: a steady rate after it, and only strays before."""
    gain = np.log((1 - STRAY) / (span.stop - onsets) / (STRAY / len(span)) + 1)
    return np.asarray((len(run) - np.searchsorted(run, onsets)) * gain)
