"""The public functions: each validates its arguments and calls the lower layers."""
