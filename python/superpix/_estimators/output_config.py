"""The `set_output` setting of a transformer, which scikit-learn exposes only privately."""

from typing import Self

from sklearn import get_config
from sklearn.base import TransformerMixin


class OutputConfigMixin(TransformerMixin):
    def set_output(self, *, transform: str | None = None) -> Self:
        """Set the container that `transform` returns.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            None leaves the setting unchanged.

        Returns
        -------
        self : object
            The estimator.

        Examples
        --------
        >>> import superpix
        >>> superpix.SuperpixelFeatures().set_output(transform="pandas")
        SuperpixelFeatures()
        """
        if transform is not None:
            self._transform_output = transform
        return super().set_output(transform=transform)

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=get_transform_output(self))

    def _returns_pandas(self) -> bool:
        return (get_transform_output(self) or get_config()["transform_output"]) == "pandas"


def get_transform_output(estimator: object) -> str | None:
    """Return the argument of `set_output`, ignoring the global configuration."""
    return getattr(estimator, "_transform_output", None)
