"""The input and output options that several commands share."""

from argparse import Namespace
from pathlib import Path

from esophagus_suite.contour import Contour
from esophagus_suite.dicom.series import Series
from esophagus_suite.errors import InputError
from esophagus_suite.files.export import check_destination, check_name, write_contour
from esophagus_suite.files.scans import Scan, open_ct, read_ct


def inputs(options: Namespace) -> list[Path | None]:
    return [getattr(options, name, None) for name in ("ct", "contour", "add_to")]


def optional_ct(options: Namespace) -> Scan | None:
    return read_ct(options.ct, options.series, options.contour) if options.ct else None


def optional_ct_headers(options: Namespace) -> Scan | Series | None:
    return open_ct(options.ct, options.series, options.contour) if options.ct else None


def check_output(options: Namespace) -> None:
    check_destination(options.output, inputs(options))
    for source in (getattr(options, "contour", None), options.add_to):
        inside = source and options.output.resolve().is_relative_to(source.resolve())
        if inside and options.output.exists():  # it may be the file that this folder stands for
            raise InputError(f"{options.output} is in the input {source}; choose another output")
    if options.name is not None:
        check_name(options.name)


def write_output(contour: Contour, ct: Scan | Series | None, options: Namespace) -> Contour:
    """Write the contour under the user's name for it, and return it so named."""
    contour = contour.renamed(options.name) if options.name else contour
    contour = contour.noting(*(ct.notes if ct else ()))
    write_contour(contour, options.output, ct, add_to=options.add_to, write_ct=options.write_ct)
    return contour
