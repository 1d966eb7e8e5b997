import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from cropsynth.evaluation.classification import classification_scores, group_folds, mcnemar


def test_mcnemar_gives_the_papers_value():
    assert round(mcnemar(10, 4), 4) == 0.1796
    assert mcnemar(0, 0) == 1


@given(st.integers(1, 2000), st.integers(0, 2000))
def test_mcnemar_agrees_with_scipy(a, b):
    assert mcnemar(a, b) == pytest.approx(binomtest(a, a + b).pvalue)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_scores_agree_with_scikit_learn(pairs):
    truth, guesses = np.transpose(pairs)
    ours = classification_scores(truth, guesses, 4)
    theirs = metrics.precision_recall_fscore_support(
        truth, guesses, average="weighted", zero_division=0
    )
    assert [ours[key] / 100 for key in ("precision", "recall", "f1")] == pytest.approx(theirs[:3])
    assert ours["accuracy"] / 100 == pytest.approx(metrics.accuracy_score(truth, guesses))
    assert ours["confusion"] == metrics.confusion_matrix(truth, guesses, labels=range(4)).tolist()


@given(st.lists(st.integers(0, 29), min_size=1), st.integers(0, 99))
def test_folds_keep_a_clip_whole_and_spread_each_class(clips, seed):
    fold_of = set(
        zip(clips, group_folds([clip % 3 for clip in clips], clips, 5, seed).tolist(), strict=True)
    )
    assert len(fold_of) == len(set(clips))
    for label in range(3):
        assert (
            np.ptp(np.bincount([fold for clip, fold in fold_of if clip % 3 == label], minlength=5))
            <= 1
        )
