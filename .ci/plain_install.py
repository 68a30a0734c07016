"""Test an installation without extras. The outputs go to the working directory."""

import pydoc
import subprocess
from importlib.util import find_spec

import superpix

assert not any(map(find_spec, ("dask", "pyogrio", "pyarrow", "xarray", "zarr"))), (
    "an extra is installed"
)
assert all(name in pydoc.render_doc(superpix) for name in superpix.__all__)
subprocess.run(
    ["superpix", "table", "-a", "learned", "--labels", "out", "--overlays", "out"], check=True
)
assert superpix.read_image("out/china.jpg.labels.tif").max() == 199
subprocess.run(["superpix", "segment", "-n", "2", "-o", "halves"], check=True)
subprocess.run(["superpix", "train", "--masks", "halves"], check=True)
subprocess.run(["superpix", "predict", "model.superpix", "--overlays"], check=True)
result = subprocess.run(["superpix", "table", "-o", "a.gpkg"], capture_output=True, text=True)
assert "install the extra [geo]" in result.stderr, result.stderr
