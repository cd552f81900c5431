"""The GF-DL estimator and its baselines. Depends only on NumPy, SciPy and scikit-learn."""
