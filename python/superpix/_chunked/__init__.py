"""Tiled processing of rasters that exceed memory. It requires the `dask` extra."""
