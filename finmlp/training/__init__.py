"""Folds, scaling, the compiled engine and the baselines."""
