from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import slicer
import vtk
from generated import (
    SMALL,
    TALL,
    box,
    contour,
    noise_ct,
    tube,
    voxels_of,
    write_dicom_ct,
    write_structure_set,
)

from esophagus_suite import anatomy, sample
from esophagus_suite.errors import InputError, OrganNotFoundError
from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import read_ct
from esophagus_suite.flags import Kind
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.slicer_bridge import dicom_volumes, installer, nodes, views
from esophagus_suite.slicer_bridge.exporting import Export
from EsophagusAutoSeg import EsophagusAutoSegLogic
from EsophagusQC import EsophagusQCLogic


def shift_node(right_mm):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    transform = vtk.vtkTransform()
    transform.Translate(right_mm, 0, 0)
    node.SetMatrixTransformToParent(transform.GetMatrix())
    return node


def slicers_own_array(segment, volume):
    return slicer.util.arrayFromSegmentBinaryLabelmap(segment.node, segment.id, volume)


def small_segment(volume):
    voxels = np.zeros(SMALL.shape, bool)
    voxels[2:5, 4:9, 6:12] = True
    return nodes.add_segment(nodes.add_segmentation("S", volume), contour(voxels, SMALL)), voxels


def test_a_transformed_volume_gets_the_librarys_mask_with_terminology(chest_result):
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(sample.CT), "CT", 0)
    volume.SetAndObserveTransformNodeID(shift_node(40).GetID())
    logic = EsophagusAutoSegLogic()
    node = logic.process(volume, device="cpu")
    assert np.array_equal(slicers_own_array(logic.result, volume), voxels_of(chest_result.contour))
    assert logic.result.vtk_segment.GetName() == "Esophagus"
    assert "~SCT^32849002^Esophagus~" in logic.result.tag("TerminologyEntry")
    assert logic.result.drawn_on is volume
    assert node.GetClosedSurfaceInternalRepresentation(logic.result.id).GetNumberOfPoints() > 1000


def test_a_scan_without_the_organ_adds_nothing_to_the_scene():
    volume = nodes.add_ct(
        TALL.image(np.where(tube(radius_mm=25), 0, -1000).astype(np.int16)), "Phantom"
    )
    with pytest.raises(OrganNotFoundError):
        EsophagusAutoSegLogic().process(volume)
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def test_slicer_and_the_library_read_each_others_segmentation_files(tmp_path):
    grid = Grid(SMALL.size, SMALL.spacing, SMALL.origin, (0, 1, 0, -1, 0, 0, 0, 0, 1))
    volume, voxels = nodes.add_ct(noise_ct(grid), "CT"), np.zeros(grid.shape, bool)
    voxels[1:4, 2:9, 5:7] = True
    write_contour(contour(voxels, grid), tmp_path / "ours.seg.nrrd")
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(
        str(tmp_path / "ours.seg.nrrd")
    )
    segment = EsophagusQCLogic.likeliestSegment(node)
    assert np.array_equal(slicers_own_array(segment, volume), voxels)
    assert segment.tag("TerminologyEntry") == anatomy.SLICER_TERMINOLOGY

    overlapping = np.roll(voxels, 1, axis=2)
    nodes.add_segment(node, contour(overlapping, grid, "Heart"))
    node.GetStorageNode().SetFileName(str(tmp_path / "theirs.seg.nrrd"))
    assert node.GetStorageNode().WriteData(node)
    scan, _ = dicom_volumes.scan_of(volume)
    assert np.array_equal(voxels_of(read_contour(tmp_path / "theirs.seg.nrrd", scan)), voxels)
    assert np.array_equal(
        voxels_of(read_contour(tmp_path / "theirs.seg.nrrd", scan, "heart")), overlapping
    )


def test_a_segment_under_another_transform_than_its_ct_is_read_where_it_is_shown():
    volume = nodes.add_ct(noise_ct(), "CT")
    segment, voxels = small_segment(volume)
    segment.node.SetAndObserveTransformNodeID(shift_node(3).GetID())
    assert np.array_equal(voxels_of(nodes.contour_of(segment, volume)), np.roll(voxels, -3, axis=2))


def test_a_volume_from_the_dicom_browser_keeps_its_identity(tmp_path):
    files = {
        pydicom.dcmread(path).SOPInstanceUID: str(path)
        for path in write_dicom_ct(noise_ct(), tmp_path / "CT")
    }
    slicer.dicomDatabase.fileForInstance = files.get
    volume = nodes.add_ct(sitk.DICOMOrient(noise_ct(), "LPI"), "From the browser")
    volume.SetAttribute("DICOM.instanceUIDs", " ".join(reversed(files)))
    segment, voxels = small_segment(volume)
    assert "Müller Jörg (ID P1)" in dicom_volumes.describe(volume)
    Export(segment, volume).write(tmp_path / "rs.dcm")
    assert np.array_equal(
        voxels_of(read_contour(tmp_path / "rs.dcm", read_ct(tmp_path / "CT"))), voxels
    )


@pytest.mark.parametrize(
    "change", [lambda ct: ct[2:, :, :], lambda ct: ct + 50], ids=["cropped", "filtered"]
)
def test_a_changed_volume_is_exported_only_with_a_new_series(scan, tmp_path, change):
    volume = dicom_volumes.open_folder(tmp_path / "CT").volume
    nodes.fill_volume(volume, change(scan.image))
    export = Export(small_segment(volume)[0], volume)
    with pytest.raises(InputError, match="needs a new CT series"):
        export.write(tmp_path / "rs.dcm")
    export.write(tmp_path / "rs.dcm", with_new_ct=True)
    new = read_ct(tmp_path / "rs_CT")
    assert new.series.frame_of_reference != scan.series.frame_of_reference
    assert voxels_of(read_contour(tmp_path / "rs.dcm", new)).sum() == 90


def test_export_never_replaces_a_file(scan, tmp_path):
    volume = dicom_volumes.open_folder(tmp_path / "CT").volume
    export = Export(small_segment(volume)[0], volume)
    export.write(tmp_path / "rs.dcm")
    with pytest.raises(InputError, match="already exists"):
        export.write(tmp_path / "rs.dcm")


def test_another_cts_structure_set_is_named_and_not_opened(scan, tmp_path):
    write_dicom_ct(noise_ct(), tmp_path / "other")
    write_structure_set(
        tmp_path / "CT/RS.dcm", read_ct(tmp_path / "other"), {"Eso": [box(1, 5, 1, 5, 2)]}
    )
    opened = dicom_volumes.open_folder(tmp_path / "CT")
    assert not opened.segmentations
    assert opened.notes == ["RS.dcm was not opened: it was drawn on another series."]


def test_repair_leaves_the_original_and_keeps_the_transform():
    broken = tube()
    broken[30] = False
    volume = nodes.add_ct(
        TALL.image(np.where(tube(radius_mm=20), 30, -1000).astype(np.int16)), "CT"
    )
    volume.SetAndObserveTransformNodeID(shift_node(25).GetID())
    original = nodes.add_segment(nodes.add_segmentation("S", volume), contour(broken))
    logic = EsophagusQCLogic()
    logic.setSegment(original)
    before = logic.assess()
    assert [flag.kind for flag in before.flags] == [Kind.GAP]
    logic.repair(before, before.flags)
    assert np.array_equal(slicers_own_array(original, volume), broken)
    assert (slicers_own_array(logic.segment, volume) != tube()).sum() < 12
    assert logic.compareWith(original).dice == pytest.approx(138 / 139, abs=1e-3)


def test_a_repaired_contour_stays_its_patients_when_the_ct_is_gone(scan, tmp_path):
    write_dicom_ct(noise_ct(), tmp_path / "second", PatientID="P2")
    first, second = (dicom_volumes.open_folder(tmp_path / name).volume for name in ("CT", "second"))
    _, voxels = small_segment(first)
    voxels[3] = False
    logic = EsophagusQCLogic()
    logic.setSegment(nodes.add_segment(nodes.add_segmentation("S", first), contour(voxels, SMALL)))
    slicer.mrmlScene.RemoveNode(first)
    before = logic.assess()
    logic.repair(before, before.flags)
    with pytest.raises(InputError, match="another series"):
        Export(logic.segment, second)
    views.show_volume(second)
    assert not logic.segment.node.GetDisplayVisibility()

    reopened = dicom_volumes.open_folder(tmp_path / "CT").volume
    Export(logic.segment, reopened).write(tmp_path / "rs.dcm")
    views.show_volume(reopened)
    assert logic.segment.node.GetDisplayVisibility()


def test_a_sheared_volume_is_refused():
    tilted = Grid(SMALL.size, SMALL.spacing, SMALL.origin, (1, 0, 0, 0, 1, 0.342, 0, 0, 0.94))
    volume = nodes.add_ct(noise_ct(tilted), "CT")
    segment = nodes.add_segment(
        nodes.add_segmentation("S", volume), contour(np.ones(tilted.shape, bool), tilted)
    )
    for chosen in (volume, None):
        with pytest.raises(InputError, match="sheared"):
            nodes.contour_of(segment, chosen)


@pytest.mark.parametrize(
    ("was", "name", "written"),
    [("CTV", "PTV_54", "PTV"), ("CTV", "Nodes", "CTV"), ("CONTROL", "CTV_54", "CONTROL")],
)
def test_a_ptv_grown_from_a_ctv_is_not_typed_as_a_ctv(scan, tmp_path, was, name, written):
    volume = dicom_volumes.open_folder(tmp_path / "CT").volume
    drawn = replace(contour(small_segment(volume)[1], SMALL, "Draft"), roi_type=was)
    segment = nodes.add_segment(nodes.add_segmentation("S", volume), drawn)
    Export(segment, volume).write(tmp_path / "rs.dcm", name)
    (observation,) = pydicom.dcmread(tmp_path / "rs.dcm").RTROIObservationsSequence
    assert observation.RTROIInterpretedType == written


@pytest.mark.parametrize(
    ("structure", "tubular", "drawn", "named"),
    [("Esophagus^AI", True, "Esophagus~^AI", "Oeso~"), ("Heart", False, "Heart", "Heart")],
)
def test_the_users_name_is_for_the_esophagus_and_keeps_its_partial_mark(
    chest, chest_result, monkeypatch, structure, tubular, drawn, named
):
    logic = EsophagusAutoSegLogic()
    card = replace(logic.card("esophagus"), structure=structure, tubular=tubular)
    monkeypatch.setattr(logic, "card", lambda _: card)
    result = replace(chest_result, contour=replace(chest_result.contour, name=drawn))
    job = SimpleNamespace(
        result=lambda: result, model="own", volume=nodes.add_ct(chest, "CT"), priors=None
    )
    assert logic.finish(job, "Oeso").vtk_segment.GetName() == named


def test_the_installer_pins_everything_that_slicer_has(monkeypatch):
    pinned = []
    monkeypatch.setattr(
        slicer.packaging,
        "pip_ensure",
        lambda _, constraints, **__: pinned.extend(constraints.read_text().split()),
    )
    installer.ensure_packages()
    assert not pinned
    installer.ensure_packages(["a-package-that-is-not-installed"])
    assert {f"numpy=={np.__version__}", f"pydicom=={pydicom.__version__}"} <= set(pinned)


def test_declining_an_install_is_a_message():
    with pytest.raises(InputError, match="were not installed"):
        installer.ensure_packages(["a-package-that-is-not-installed"])
    with pytest.raises(InputError, match="PyTorch extension"):
        installer.ensure_gpu_support()
