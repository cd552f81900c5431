import importlib
import sys
import types

import numpy as np
import pytest
from dictlearn import DictionaryLearning
from dictlearn.classification import LCDLClassifier
from numpy.testing import assert_allclose
from sklearn.preprocessing import normalize

from gfdl import GFDL
from gfdl.analysis.evaluation import QUICK_BASELINES, SLOW_BASELINES, make_baselines
from gfdl.model.baselines import fit_ksvd
from gfdl.model.discriminative import FDDL, LCKSVD
from tests.factories import make_subspace_samples

BASELINES = make_baselines(GFDL(n_atoms=4, n_nonzero=3), QUICK_BASELINES + SLOW_BASELINES)


@pytest.mark.parametrize("name", BASELINES)
def test_baseline_classifies_synthetic_subspaces(name):
    X, y, _ = make_subspace_samples()
    model = BASELINES[name].fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.9


def test_ksvd_matches_dictlearn():
    X, _, _ = make_subspace_samples(noise=0.3)
    initial_atoms = normalize(np.random.default_rng(0).normal(size=(30, 12)), axis=0)
    reference_model = DictionaryLearning(
        12, fit_algorithm="ksvd", n_nonzero_coefs=3, max_iter=5, dict_init=initial_atoms.T
    ).fit(X)
    atoms = fit_ksvd(X, initial_atoms, n_nonzero=3, n_iter=5)
    cosines = np.sum(atoms * reference_model.components_.T, axis=0)
    assert_allclose(abs(cosines), 1, atol=1e-8)


def test_lcksvd_predictions_agree_with_dictlearn():
    """The initializations differ, so the dictionaries are not comparable."""
    X, y, _ = make_subspace_samples(n_each=200, noise=0.6)
    X = normalize(X)
    model = LCKSVD(n_atoms=5, n_nonzero=3)
    reference_model = LCDLClassifier(
        5,
        alpha=model.classification,
        beta=model.consistency,
        fit_algorithm="ksvd",
        n_nonzero_coefs=3,
        max_iter=10,
        init_method="trained",
        random_state=0,
    )
    predictions = model.fit(X[::2], y[::2]).predict(X[1::2])
    reference_predictions = reference_model.fit(X[::2], y[::2]).predict(X[1::2])
    assert np.mean(predictions == reference_predictions) > 0.85
    assert np.mean(predictions == y[1::2]) > np.mean(reference_predictions == y[1::2]) - 0.02


@pytest.mark.filterwarnings("ignore")
def test_fddl_loss_and_predictions_match_dictol(monkeypatch):
    # dictol imports pkg_resources, which setuptools lacks, only to locate its data sets.
    monkeypatch.setitem(sys.modules, "pkg_resources", types.ModuleType("pkg_resources"))
    X, y, _ = make_subspace_samples(noise=0.3)
    X = normalize(X)
    labels = np.unique_inverse(y).inverse_indices + 1
    model = FDDL(n_atoms=4, n_rounds=30).fit(X, labels)

    np.random.seed(0)
    lrsdl = importlib.import_module("dictol.LRSDL")
    reference_model = lrsdl.LRSDL(model.sparsity, model.fisher, k=4, k0=0)
    reference_model.fit(X.T, labels, iterations=30)
    expected_loss = reference_model.loss()
    expected_predictions = reference_model.predict(X.T)

    reference_model.D = model.atoms_
    reference_model.X = model.codes_.T
    assert reference_model.loss() == pytest.approx(expected_loss, rel=0.01)
    assert np.mean(model.predict(X) == expected_predictions) > 0.95
