"""Writers of rasters, tables, polygons and videos."""
