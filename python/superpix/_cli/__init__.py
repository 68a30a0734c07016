"""The `superpix` command. Only the parser is imported at first, so that `--help` is fast."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn
lazy import logging

from superpix._cli.parser import build_parser
lazy from superpix._io.atomic import remove_unfinished_files

_EXTRAS = frozendict(
    pyarrow="parquet",
    pyogrio="geo",
    shapely="geo",
    dask="dask",
    distributed="dask",
    xarray="dask",
    zarr="dask",
)
_FAILURE_STATUS, _INTERRUPT_STATUS = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0, 1 if some input was reported, 2 if the run failed, or 130 after Ctrl-C."""
    arguments = build_parser().parse_args(argv)
    # SIGTERM gets the same cleanup as Ctrl-C.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return import_module(f"superpix._cli.{arguments.command}").run_command(arguments)
    except KeyboardInterrupt:
        message, status = "interrupted", _INTERRUPT_STATUS
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        message, status = f"this needs {error.name}; install the extra [{extra}]", _FAILURE_STATUS
    except MemoryError:
        message, status = "out of memory", _FAILURE_STATUS
    except (OSError, TypeError, ValueError) as error:
        message, status = str(error), _FAILURE_STATUS
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    print(f"superpix: {message}", file=sys.stderr)
    return status


def run_program() -> NoReturn:
    """Run the command as its own process, which exits after Ctrl-C without joining its threads."""
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # the readers raise for what it logs
    warnings.showwarning = _print_warning
    status = main()
    if status != _INTERRUPT_STATUS:
        sys.exit(status)
    remove_unfinished_files()
    sys.stderr.flush()
    os._exit(status)


def _print_warning(message: Warning | str, *location: object, **options: object) -> None:
    print(f"superpix: warning: {message}", file=sys.stderr)
