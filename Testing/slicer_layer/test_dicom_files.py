from pathlib import Path

import numpy as np
import pytest
from generated import (
    SMALL,
    box,
    contour,
    edit,
    merge_into_enhanced,
    noise_ct,
    voxels_of,
    write_dicom_ct,
    write_dose,
    write_structure_set,
    zipped,
)

from esophagus_suite.errors import AmbiguousSeriesError, InputError
from esophagus_suite.files.contours import open_contours, read_contour
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import read_ct
from esophagus_suite.slicer_bridge import dicom_volumes, nodes
from esophagus_suite.slicer_bridge.exporting import Export
from EsophagusQCLib.Logic import EsophagusQCLogic

SPECKLED = voxels_of(noise_ct()) > 0


def first_segment(node):
    return nodes.Segment(node, node.GetSegmentation().GetNthSegmentID(0))


def test_a_zip_of_an_enhanced_ct_opens_with_its_contours_and_is_added_to(tmp_path):
    folder = tmp_path / "export"
    scan = read_ct(merge_into_enhanced(write_dicom_ct(noise_ct(), tmp_path / "CT"), folder / "ct"))
    write_structure_set(folder / "rs", scan, {"Heart": [box(1, 5, 1, 5, 2)]})
    write_contour(contour(SPECKLED, SMALL), folder / "a.seg.dcm", scan)
    opened = dicom_volumes.open_folder(zipped(folder, tmp_path / "export.zip"))
    assert (len(opened.segmentations), opened.notes) == (2, [])
    assert "Müller Jörg (ID P1)" in dicom_volumes.describe(opened.volume)

    export = Export(first_segment(opened.segmentations[1]), opened.volume)
    export.write(tmp_path / "new.dcm", add_to=Path(export.known_structure_set))
    export.write(tmp_path / "new.seg.dcm")
    assert open_contours(tmp_path / "new.dcm").names == ["Heart", "Esophagus"]
    for name in ("new.dcm", "new.seg.dcm"):
        assert np.array_equal(voxels_of(read_contour(tmp_path / name, scan)), SPECKLED)


def test_a_cone_beam_must_be_chosen_and_a_tilt_is_noted_and_exported(tmp_path):
    paths = write_dicom_ct(noise_ct(), tmp_path / "CT", SeriesDescription="CBCT")
    for index, path in enumerate(paths):
        edit(path, ImagePositionPatient=[-10, -20 + index, 30 + 3 * index])
    with pytest.raises(AmbiguousSeriesError, match="no planning CT") as refusal:
        dicom_volumes.open_folder(tmp_path / "CT")
    (uid,) = refusal.value.choices
    opened, scan = dicom_volumes.open_folder(tmp_path / "CT", uid), read_ct(tmp_path / "CT", uid)
    assert ["tilt" in opened.notes[0], "cone-beam" in opened.notes[1]] == [True, True]
    drawn = contour(voxels_of(scan.image) > 0, scan.grid)
    segment = nodes.add_segment(nodes.add_segmentation("S", opened.volume), drawn)
    Export(segment, opened.volume).write(tmp_path / "rs.dcm")
    assert np.array_equal(voxels_of(read_contour(tmp_path / "rs.dcm", scan)), voxels_of(drawn))


def test_a_dose_is_taken_only_for_its_own_series(scan, tmp_path):
    path = write_dose(tmp_path / "rd.dcm", scan, SMALL, lambda x, y, z: 0 * x + 40)
    volume = dicom_volumes.open_folder(tmp_path / "CT").volume
    segment = nodes.add_segment(nodes.add_segmentation("S", volume), contour(SPECKLED, SMALL))
    logic = EsophagusQCLogic()
    logic.setSegment(segment)
    result = logic.compareWith(segment, dose=path)
    assert result.dose.volumes_cc[35] == pytest.approx(result.volume_cc)
    with pytest.raises(InputError, match="cannot be matched"):
        dicom_volumes.dose_on(nodes.add_ct(noise_ct(), "Not DICOM"), path)
    with pytest.raises(InputError, match="another CT"):
        dicom_volumes.dose_on(volume, edit(path, FrameOfReferenceUID="1.2"))
