"""The feature groups, and the `TableSchema` that combines their columns."""
