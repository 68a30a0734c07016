"""Classifiers of table rows: the built-in estimators, and the interface to any other."""
