from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from generated import (
    PATIENT_NAME,
    SMALL,
    box,
    contour,
    dataset,
    edit,
    noise_ct,
    voxels_of,
    write_dicom_ct,
    write_structure_set,
)
from programs import dciodvfy_errors, needs, plastimatch_mask

from esophagus_suite.errors import InputError
from esophagus_suite.files import export
from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import Scan, read_ct
from esophagus_suite.metrics.overlap import dice

SPECKLED = contour(voxels_of(noise_ct()) > -300, SMALL)


def test_the_structure_set_names_its_patient_series_and_slices(scan, tmp_path):
    write_contour(replace(SPECKLED, automatic=True), tmp_path / "rs.dcm", scan)
    written, ct = pydicom.dcmread(tmp_path / "rs.dcm"), scan.series.header
    assert (written.PatientName, written.StudyInstanceUID) == (PATIENT_NAME, ct.StudyInstanceUID)
    assert (written.ApprovalStatus, written.StructureSetROISequence[0].ROIGenerationAlgorithm) == (
        "UNAPPROVED",
        "AUTOMATIC",
    )
    assert written.RTROIObservationsSequence[0].RTROIInterpretedType == "ORGAN"
    assert written.SeriesInstanceUID != ct.SeriesInstanceUID
    slices = map(pydicom.dcmread, (tmp_path / "CT").iterdir())
    heights = {each.SOPInstanceUID: each.ImagePositionPatient[2] for each in slices}
    for item in written.ROIContourSequence[0].ContourSequence:
        assert set(item.ContourData[2::3]) == {
            heights[item.ContourImageSequence[0].ReferencedSOPInstanceUID]
        }
        assert 3 <= item.NumberOfContourPoints == len(item.ContourData) / 3
        assert max(len(str(value)) for value in item.ContourData) <= 16


@needs("dciodvfy")
def test_dciodvfy_accepts_a_structure_set_and_its_new_series(tmp_path):
    write_contour(SPECKLED, tmp_path / "rs.dcm", Scan(noise_ct()), write_ct=tmp_path / "CT")
    assert not dciodvfy_errors(tmp_path / "rs.dcm")
    assert not dciodvfy_errors(tmp_path / "CT/CT0001.dcm")


@needs("plastimatch")
def test_plastimatch_rasterises_holes_and_specks_as_we_do(scan, tmp_path):
    write_contour(SPECKLED, tmp_path / "rs.dcm", scan)
    assert (
        dice(plastimatch_mask(tmp_path / "rs.dcm", scan, tmp_path), voxels_of(SPECKLED) != 0)
        >= 0.99
    )


@needs("plastimatch")
@needs("dciodvfy")
def test_the_real_planning_ct_end_to_end(data, cli, tmp_path):
    case = data / "dicom/lctsc-s1-101"
    assert (
        cli("segment", case / "CT", "-o", tmp_path / "rs.dcm", "--device", "cpu", "--json").json[
            "runtime"
        ]
        == "onnxruntime"
    )
    assert cli("segment", case / "CT", "-o", tmp_path / "mask.nrrd", "--device", "cpu").status == 0
    assert not dciodvfy_errors(tmp_path / "rs.dcm")
    theirs = plastimatch_mask(tmp_path / "rs.dcm", read_ct(case), tmp_path)
    assert dice(theirs, voxels_of(read_contour(tmp_path / "mask.nrrd")) != 0) >= 0.99

    original = case / "RTSTRUCT/1-1.dcm"
    points = [
        np.mean(
            [
                item.NumberOfContourPoints
                for item in pydicom.dcmread(path).ROIContourSequence[-1].ContourSequence
            ]
        )
        for path in (tmp_path / "rs.dcm", original)
    ]
    assert points[0] <= 2 * points[1]
    adding = ["--add-to", original, "--name", "Esophagus^AI"]
    assert (
        cli(
            "convert", tmp_path / "mask.nrrd", "--ct", case, "-o", tmp_path / "added.dcm", *adding
        ).status
        == 0
    )
    assert dciodvfy_errors(tmp_path / "added.dcm") <= dciodvfy_errors(original)


@pytest.mark.filterwarnings("ignore:The value for the data element")
def test_contours_over_64_kb_are_read_in_explicit_vr_and_survive_adding(scan, tmp_path):
    angles = np.linspace(0, 2 * np.pi, 4000, endpoint=False)
    circle = np.column_stack([10 + 6.3 * np.cos(angles), 10 + 6.3 * np.sin(angles), 0 * angles])
    old = write_structure_set(tmp_path / "old.dcm", scan, {"Body": [circle]})
    write_contour(SPECKLED, tmp_path / "new.dcm", scan, add_to=old)
    wanted = np.hypot(*np.indices(SMALL.shape[1:]) - 10) < 6.3
    for path in (old, tmp_path / "new.dcm"):
        assert np.array_equal(voxels_of(read_contour(path, scan, "Body"))[0], wanted)


def test_adding_keeps_the_other_structures_and_drops_the_approval(scan, tmp_path):
    rois = {"Rückenmark": [box(1, 5, 1, 5, 2)], "Empty": []}
    path = write_structure_set(
        tmp_path / "old.dcm", scan, rois, ApprovalStatus="APPROVED", ReviewerName="X"
    )
    before = path.read_bytes()
    write_contour(SPECKLED.renamed("食道"), tmp_path / "new.dcm", scan, add_to=path)
    old, new = pydicom.dcmread(path), pydicom.dcmread(tmp_path / "new.dcm")
    assert path.read_bytes() == before
    for sequence in ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence"):
        assert list(new[sequence].value)[:-1] == list(old[sequence].value)
    assert (new.StructureSetROISequence[-1].ROINumber, new.PatientName) == (14, PATIENT_NAME)
    assert (new.ApprovalStatus, "ReviewerName" in new) == ("UNAPPROVED", False)
    assert new.SOPInstanceUID != old.SOPInstanceUID
    assert np.array_equal(voxels_of(read_contour(tmp_path / "new.dcm", scan)), voxels_of(SPECKLED))


def test_adding_refuses_a_taken_name_another_patient_and_another_series(scan, tmp_path):
    def add(name="Heart", ct=scan, **header):
        old = write_structure_set(
            tmp_path / "old.dcm", scan, {name: [box(1, 5, 1, 5, 2)]}, **header
        )
        write_contour(SPECKLED, tmp_path / "new.dcm", ct, add_to=old)

    write_dicom_ct(
        noise_ct(), tmp_path / "phase", FrameOfReferenceUID=scan.series.frame_of_reference
    )
    with pytest.raises(InputError, match="already has a structure named"):
        add("ESOPHAGUS")
    with pytest.raises(InputError, match="another patient"):
        add(PatientID="P2")
    with pytest.raises(InputError, match="another series"):
        add(ct=read_ct(tmp_path / "phase"))
    assert not (tmp_path / "new.dcm").exists()


def test_only_our_own_structure_sets_are_replaced(scan, tmp_path):
    for _ in range(2):
        write_contour(SPECKLED, tmp_path / "ours.dcm", scan)
    for path in (
        write_structure_set(tmp_path / "clinic.dcm", scan, {"A": []}),
        tmp_path / "CT/0.dcm",
    ):
        with pytest.raises(InputError, match="DICOM file from elsewhere"):
            write_contour(SPECKLED, path, scan)


def test_a_copy_with_the_clinics_structures_is_replaced_only_by_another_copy(scan, tmp_path):
    clinic = write_structure_set(tmp_path / "clinic.dcm", scan, {"A": []})
    for _ in range(2):
        write_contour(SPECKLED, tmp_path / "copy.dcm", scan, add_to=clinic)
    with pytest.raises(InputError, match="holds other structures too"):
        write_contour(SPECKLED, tmp_path / "copy.dcm", scan)


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def disk_full(dataset, path):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(export, "save", disk_full)
    with pytest.raises(OSError, match="No space"):
        write_contour(SPECKLED, tmp_path / "rs.dcm", Scan(noise_ct()), write_ct=tmp_path / "CT")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["theirs.nii.gz", "theirs.seg.nrrd"])
def test_only_our_own_masks_are_replaced(tmp_path, name):
    for automatic in (True, False, True):
        write_contour(replace(SPECKLED, automatic=automatic), tmp_path / name)
    sitk.WriteImage(noise_ct() > 0, tmp_path / name)
    with pytest.raises(InputError, match="not a mask from EsophagusSuite"):
        write_contour(SPECKLED, tmp_path / name)


def test_our_structure_set_is_kept_once_someone_has_worked_on_it(scan, tmp_path):
    write_contour(SPECKLED, path := tmp_path / "rs.dcm", scan)
    with pytest.raises(InputError, match="has been reviewed"):
        write_contour(SPECKLED, edit(path, ApprovalStatus="APPROVED"), scan)
    rois = [*pydicom.dcmread(path).StructureSetROISequence, dataset(ROIName="Heart")]
    edit(path, ApprovalStatus="UNAPPROVED", StructureSetROISequence=rois)
    with pytest.raises(InputError, match="holds other structures too"):
        write_contour(SPECKLED, path, scan)


@pytest.mark.parametrize("lacking", [{}, {"ROIContourSequence": None}])
def test_a_big_endian_set_or_one_without_contours_can_be_added_to(scan, tmp_path, lacking):
    path = write_structure_set(tmp_path / "old.dcm", scan, {"A": [box(1, 5, 1, 5, 2)]})
    data = pydicom.dcmread(edit(path, **lacking))
    data.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRBigEndian
    pydicom.dcmwrite(path, data)
    write_contour(SPECKLED, tmp_path / "new.dcm", scan, add_to=path)
    assert np.array_equal(voxels_of(read_contour(tmp_path / "new.dcm", scan)), voxels_of(SPECKLED))
