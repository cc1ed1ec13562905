"""Preprocessing as fitted scikit-learn transformers, for the comparison and the final model.

A transformer holds only scikit-learn, NumPy, pandas and standard-library objects, so that a
pickled model loads without this package. That rules out lambdas and functions defined here.
"""
