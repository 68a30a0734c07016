"""The type of an array that is either in memory or chunked."""

from typing import TYPE_CHECKING

from superpix._typing import Array

if TYPE_CHECKING:
    import dask.array as da

type NumpyOrDaskArray = Array | da.Array
