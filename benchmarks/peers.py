"""Speed of the numerical routines versus other libraries, in one process, on `cooking`."""

from collections.abc import Callable
from itertools import islice
from timeit import repeat

import numpy as np
import openTSNE
import pandas as pd
import spams
from dictlearn import DictionaryLearning
from pymanopt.manifolds import Grassmann
from sklearn.linear_model import orthogonal_mp_gram
from sklearn.manifold import TSNE, trustworthiness

from benchmarks.common import TableRow, compare_timings, load_embedded, print_table
from benchmarks.inputs import make_interpolated_features
from gfdl.analysis import projection
from gfdl.grassmann import Geodesic
from gfdl.model.dictionary_learning import iterate_stable_updates
from gfdl.model.estimator import GFDL
from gfdl.model.sparse_coding import compute_omp_codes
from gfdl.progress import CPU_COUNT


def measure_min_seconds(function: Callable[[], object], repeat_count: int = 5) -> float:
    """Return the shortest duration of `repeat_count` calls of `function`."""
    return min(repeat(function, number=1, repeat=repeat_count))


def compare_dictionary_learning(X: np.ndarray, states: np.ndarray) -> dict[str, TableRow]:
    """Time 20 iterations on `X` (n_samples, n_features) and `states` (n_samples,)."""
    gfdl_seconds = measure_min_seconds(lambda: GFDL(tol=0).fit(X, states))

    state_samples = [X[states == state].astype(float) for state in np.unique(states)]
    ksvd = DictionaryLearning(20, fit_algorithm="ksvd", n_nonzero_coefs=5, max_iter=20)
    fortran_samples = [np.asfortranarray(samples.T, np.float32) for samples in state_samples]
    options = {"K": 20, "mode": 3, "lambda1": 5, "iter": 20, "numThreads": CPU_COUNT}

    def fit_dictlearn() -> None:
        for samples in state_samples:
            ksvd.fit(samples)

    def fit_spams() -> None:
        for samples in fortran_samples:
            spams.trainDL(samples, batchsize=samples.shape[1], verbose=False, **options)

    dictlearn_seconds = measure_min_seconds(fit_dictlearn, repeat_count=1)
    spams_seconds = measure_min_seconds(fit_spams)

    model = GFDL().fit(X, states)
    prepared_samples = [model.prepare(X[states == state]) for state in model.classes_]

    def fit_prepared() -> None:
        iterations = iterate_stable_updates(prepared_samples, 20, 5, 0.4)
        *_, (get_dictionaries, _) = islice(iterations, 20)
        get_dictionaries()

    prepared_seconds = measure_min_seconds(fit_prepared)
    return {
        "Fit, 8 states × 130 photos, 20 rounds": compare_timings(
            "dictlearn's K-SVD", gfdl_seconds, dictlearn_seconds
        ),
        "The same fit": compare_timings("SPAMS `trainDL`", gfdl_seconds, spams_seconds),
        "The same, without the whitening": compare_timings(
            "SPAMS `trainDL`", prepared_seconds, spams_seconds
        ),
    }


def compare_sparse_coding(X: np.ndarray, atoms: np.ndarray) -> dict[str, TableRow]:
    """Time OMP of `X` (n_samples, n_features) on `atoms` (n_features, n_atoms)."""
    atoms = np.asfortranarray(atoms, X.dtype)
    gfdl_seconds = measure_min_seconds(lambda: compute_omp_codes(X, atoms, 5), repeat_count=20)
    sklearn_seconds = measure_min_seconds(
        lambda: orthogonal_mp_gram(atoms.T @ atoms, (X @ atoms).T, n_nonzero_coefs=5)
    )
    spams_seconds = measure_min_seconds(
        lambda: spams.omp(X.T, atoms, L=5, numThreads=CPU_COUNT), repeat_count=20
    )
    return {
        "OMP, 10,000 photos": compare_timings("scikit-learn", gfdl_seconds, sklearn_seconds),
        "The same OMP": compare_timings("SPAMS", gfdl_seconds, spams_seconds),
    }


def compare_geodesics(source: np.ndarray, target: np.ndarray) -> dict[str, TableRow]:
    """Time 60 points between the bases `source` and `target`, of shape (n_features, rank).

    Each point is discarded after it is computed, as in rendering.
    """
    manifold = Grassmann(*source.shape)
    times = np.linspace(0, 1, 60)

    def evaluate_gfdl() -> None:
        geodesic = Geodesic(source, target)
        for t in times:
            geodesic(t)

    def evaluate_pymanopt() -> None:
        tangent = manifold.log(source, target)
        for t in times:
            manifold.exp(source, t * tangent)

    gfdl_seconds = measure_min_seconds(evaluate_gfdl, repeat_count=20)
    pymanopt_seconds = measure_min_seconds(evaluate_pymanopt)
    row = compare_timings("pymanopt", gfdl_seconds, pymanopt_seconds)
    return {"A geodesic and 60 points on it": row}


def compare_tsne(features: np.ndarray) -> dict[str, TableRow]:
    """Time t-SNE of `features` (n_samples, n_features), and report its trustworthiness."""
    pca_features = projection.compute_pca(features)
    repeat_count = 3 if len(features) < 5000 else 1

    def measure_tsne(fit_transform: Callable) -> tuple[float, float]:
        embeddings = []

        def compute_embedding() -> None:
            embeddings.append(np.asarray(fit_transform(pca_features)))

        seconds = measure_min_seconds(compute_embedding, repeat_count)
        return seconds, trustworthiness(pca_features, embeddings[0], n_neighbors=10)

    gfdl_seconds, gfdl_score = measure_tsne(projection.compute_tsne)
    baselines = {
        "scikit-learn": TSNE(n_jobs=-1, random_state=0).fit_transform,
        "openTSNE's defaults": openTSNE.TSNE(n_jobs=-1, random_state=0).fit,
    }
    rows = {}
    for baseline_name, fit_transform in baselines.items():
        baseline_seconds, baseline_score = measure_tsne(fit_transform)
        scores = f"trustworthiness {gfdl_score:.4f} to {baseline_score:.4f}"
        label = f"t-SNE, {len(pca_features):,} photos; {scores}"
        rows[label] = compare_timings(baseline_name, gfdl_seconds, baseline_seconds)
    return rows


def main() -> None:
    """Print the duration of each routine and of its baselines."""
    photos, X = load_embedded("cooking")
    states = photos.table.state.to_numpy(str)
    synthetic_features = make_interpolated_features(10_000)
    model = GFDL().fit(X, states)
    rows = compare_dictionary_learning(X, states)
    rows |= compare_sparse_coding(model.prepare(synthetic_features), model.dictionaries_[0])
    rows |= compare_geodesics(*model.subspaces_[:2])
    rows |= compare_tsne(X[:1000])
    rows |= compare_tsne(synthetic_features[:5000])
    print_table("Work", pd.DataFrame(rows).T, digits=3)


if __name__ == "__main__":
    main()
