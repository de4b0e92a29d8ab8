"""Writing a segment, with the user's edits, to a file."""

from pathlib import Path

import slicer

from esophagus_suite.errors import InputError
from esophagus_suite.slicer_bridge import nodes
from esophagus_suite.slicer_bridge.dicom_volumes import STRUCTURE_SET, describe_header, scan_of


class Export:
    """A segment and its CT as they are now, checked against the CT's DICOM files."""

    def __init__(self, segment: nodes.Segment, volume: slicer.vtkMRMLScalarVolumeNode) -> None:
        self.contour = nodes.contour_of(segment, volume)
        self.scan, self._why_no_series = scan_of(volume)
        self.known_structure_set: str = volume.GetAttribute(STRUCTURE_SET) or ""

    @property
    def identity(self) -> str:
        if self.scan.series:
            return describe_header(self.scan.series.header)
        return f"This volume is not a DICOM series: {self._why_no_series}."

    def write(
        self,
        path: Path,
        name: str | None = None,
        add_to: Path | None = None,
        *,
        with_new_ct: bool = False,
    ) -> None:
        """A new CT series goes into a folder beside `path`."""
        from esophagus_suite.files.export import write_contour  # needs the installed packages

        # The folder is remembered, so a file of this name may well be another patient's.
        if path.exists():
            raise InputError(f"{path} already exists; choose another name")
        if path.suffix.lower() == ".dcm" and not (self.scan.series or with_new_ct):
            raise InputError(f"{self.identity} A DICOM contour needs a new CT series with it.")
        contour = self.contour.renamed(self.contour.name if name is None else name)
        new_ct = path.with_name(f"{path.stem}_CT") if with_new_ct else None
        write_contour(contour, path, self.scan, add_to=add_to, write_ct=new_ct)
