"""The scikit-learn estimators, which adapt a `FittedPipeline`."""
