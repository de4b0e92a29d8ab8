import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from generated import SMALL, box, contour, noise_ct, voxels_of, write_dicom_ct, write_structure_set

from esophagus_suite import anatomy, limits
from esophagus_suite.errors import InputError
from esophagus_suite.files.contours import contour_in, open_contours, read_contour
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import read_ct
from esophagus_suite.quality.assessment import assess

OUTER, INNER = box(1.5, 11.5, 1.5, 11.5, 2), box(4.5, 6.5, 4.5, 6.5, 2)


@pytest.fixture
def read(scan, tmp_path):
    def read_polygons(polygons, **options):
        rois = {"Heart": [box(0, 3, 0, 3, 1)], "Empty": [], "Ösophagus": polygons}
        return read_contour(write_structure_set(tmp_path / "rs", scan, rois, **options), scan)

    return read_polygons


@pytest.mark.parametrize(
    "name",
    [
        "ESOPHAGUS",
        "Oesophagus",
        "Œsophage",
        "Esófago",
        "Ösophagus",
        "Slokdarm",
        "ESO",
        " Esophagus~",
        "Esophagus^AI",
        "Speiseröhre",
        "Пищевод",
    ],
)
def test_the_organ_is_known_by_its_names(name):
    assert anatomy.find_structure(["Heart", name, "Esophagus_PRV"], None) == 1


@pytest.mark.parametrize(
    "name",
    [
        "Esophagus_PRV",
        "Esophagus_NAdj",
        "GTV_Esophagus",
        "Eso+5mm",
        "z_Esophagus",
        "optEsophagus",
        "Mesorectum",
    ],
)
def test_a_derived_structure_is_not_the_organ(name):
    with pytest.raises(InputError, match="no esophagus; the structures are"):
        anatomy.find_structure([name], None)


def test_two_candidates_need_a_choice():
    with pytest.raises(InputError, match="several structures match"):
        anatomy.find_structure(["Esophagus", "Oesophagus"], None)
    assert anatomy.find_structure(["Esophagus", "Oesophagus"], "oesophagus") == 1


@pytest.mark.parametrize(
    ("polygons", "kind", "pixels"),
    [
        ([OUTER], "CLOSED_PLANAR", 100),
        ([INNER, OUTER], "CLOSED_PLANAR", 96),
        ([OUTER, INNER], "CLOSEDPLANAR_XOR", 96),
        ([[*OUTER, OUTER[0], INNER[0], *INNER[::-1]]], "CLOSED_PLANAR", 96),
        ([OUTER, OUTER], "CLOSED_PLANAR", 100),
        ([OUTER, box(9.5, 13.5, 1.5, 3.5, 2)], "CLOSED_PLANAR", 104),
        ([OUTER, box(9.5, 13.5, 1.5, 3.5, 2)], "CLOSEDPLANAR_XOR", 100),
        ([OUTER, [(15, 15, 2)], [(15, 15, 2), (18, 18, 2)]], "CLOSED_PLANAR", 100),
        ([box(1.5, 11.5, 1.5, 11.5, 2.2)], "CLOSED_PLANAR", 100),
    ],
    ids=[
        "plain",
        "nested",
        "xor",
        "keyhole",
        "twice",
        "overlap",
        "xor overlap",
        "points",
        "off plane",
    ],
)
def test_polygons_fill_the_right_pixels(read, polygons, kind, pixels):
    found = read(polygons, kind=kind)
    assert voxels_of(found)[2].sum() == voxels_of(found).sum() == pixels
    assert voxels_of(found)[2, 2, 2]
    assert (found.name, found.roi_type, found.notes) == ("Ösophagus", "AVOIDANCE", ())


def test_of_two_planes_on_one_slice_the_nearer_is_taken_with_a_note(read):
    found = read([box(1.5, 11.5, 1.5, 11.5, 2.2), box(0, 20, 0, 15, 1.6)])
    assert voxels_of(found).sum() == 100
    assert "up to 1.2 mm off the slices" in found.notes[0]


def test_what_lies_beyond_the_ct_is_noted(read):
    found = read([box(-5.5, 1.5, 1.5, 3.5, 2), box(1, 5, 1, 5, 20)])
    assert voxels_of(found).sum() == 4
    assert "outside the CT" in found.notes[0]


@pytest.mark.parametrize(
    ("polygons", "message"),
    [
        ([], "no closed contours"),
        ([box(1, 5, 1, 5, 50)], "lies outside the CT"),
        ([[(1, 1, 1), (9, 1, 4), (5, 9, 6)]], "planes of the slices"),
    ],
)
def test_unusable_structures_are_refused(read, polygons, message):
    with pytest.raises(InputError, match=message):
        read(polygons)


def test_another_cts_structure_set_is_refused(scan, tmp_path):
    write_dicom_ct(noise_ct(), tmp_path / "other")
    with pytest.raises(InputError, match="belongs to another CT"):
        read_contour(
            write_structure_set(tmp_path / "rs", scan, {"Eso": [OUTER]}),
            read_ct(tmp_path / "other"),
        )


def test_another_patients_structure_set_is_refused(read):
    with pytest.raises(InputError, match="another patient"):
        read([OUTER], PatientID="P2")


def test_without_its_ct_the_whole_set_tells_the_slice_spacing(scan, tmp_path):
    def volume_cc(organ, other):
        rois = {
            name: [box(2, 12, 2, 12, z) for z in planes]
            for name, planes in (("Eso", organ), ("Body", other))
        }
        return assess(read_contour(write_structure_set(tmp_path / "rs", scan, rois))).volume_cc

    assert volume_cc(range(0, 12, 2), range(12)) == pytest.approx(6 * 150 * 3 / 1000)
    with pytest.raises(InputError, match="unevenly spaced"):
        volume_cc([*range(8), *range(8, 20, 2)], [])


def test_a_structure_set_cut_anywhere_is_refused(scan, tmp_path):
    path = write_structure_set(tmp_path / "rs.dcm", scan, {"Eso": [OUTER, box(1, 5, 1, 5, 3)]})
    whole = path.read_bytes()
    for length in range(0, len(whole), 2):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            read_contour(path, scan)


def test_without_its_ct_a_structure_set_keeps_its_volume(scan, tmp_path):
    path = write_structure_set(
        tmp_path / "rs", scan, {"Eso": [box(2, 12, 2, 12, z) for z in (1, 2, 3, 5)]}
    )
    check = assess(read_contour(path))
    assert (check.volume_cc, check.length_mm) == pytest.approx((10 * 15 * 3 * 4 / 1000, 15))


@pytest.mark.parametrize(
    ("stem", "name"),
    [
        ("mask", "Esophagus"),
        ("case7_esophagus", "Esophagus"),
        ("LUNG1-001", "Esophagus"),
        ("Ribeiro_Ana", "Esophagus"),
        ("LeftLung", "LeftLung"),
        ("PTV70", "PTV70"),
        ("Heart", "Heart"),
        ("Esophagus_PRV", "Esophagus_PRV"),
    ],
)
def test_one_label_is_an_esophagus_unless_its_name_says_otherwise(tmp_path, stem, name):
    sitk.WriteImage(sitk.Cast(noise_ct() > 0, sitk.sitkFloat32) * 255, tmp_path / f"{stem}.nii.gz")
    found = read_contour(tmp_path / f"{stem}.nii.gz")
    assert found.name == name
    assert np.array_equal(voxels_of(found), voxels_of(noise_ct()) > 0)


def test_several_labels_need_a_number_and_a_ct_is_no_mask(tmp_path):
    sitk.WriteImage((noise_ct() > 0) + (noise_ct() > 500), tmp_path / "labels.nrrd")
    with pytest.raises(InputError, match="one of: 1, 2"):
        read_contour(tmp_path / "labels.nrrd")
    assert np.array_equal(
        voxels_of(read_contour(tmp_path / "labels.nrrd", structure="2")),
        voxels_of(noise_ct()) > 500,
    )
    sitk.WriteImage(noise_ct(), tmp_path / "ct.nrrd")
    with pytest.raises(InputError, match="not a label image"):
        read_contour(tmp_path / "ct.nrrd")


def test_a_mask_in_another_axis_order_lands_on_the_cts_grid(scan, tmp_path):
    mask = noise_ct() > 0
    sitk.WriteImage(sitk.DICOMOrient(mask, "SAR"), tmp_path / "mask.nii")
    found = read_contour(tmp_path / "mask.nii", scan)
    assert np.array_equal(voxels_of(found), voxels_of(mask))
    assert not found.notes


@pytest.mark.parametrize("name", ["m.nii", "M.NII.GZ", "m.nrrd", "m.seg.nrrd", "m.dcm"])
def test_every_format_keeps_the_voxels_and_that_a_model_drew_them(scan, tmp_path, name):
    voxels = voxels_of(noise_ct()) > 600
    drawn = contour(voxels, SMALL)
    write_contour(type(drawn)(drawn.mask, automatic=True, made_by="a model"), tmp_path / name, scan)
    found = read_contour(tmp_path / name, scan)
    assert np.array_equal(voxels_of(found), voxels)
    assert found.automatic
    assert found.is_esophagus


def test_open_outlines_are_left_out_with_a_note(scan, tmp_path):
    path = write_structure_set(tmp_path / "rs", scan, {"Eso": [OUTER, box(1, 5, 1, 5, 3)]})
    path.write_bytes(path.read_bytes().replace(b"CLOSED_PLANAR ", b"OPEN_NONPLANAR", 1))
    found = read_contour(path, scan)
    assert voxels_of(found).sum() == 16
    assert found.notes == ("Open outlines enclose nothing and were left out: 1.",)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"IS\2\0" + b"4 ", b"IS\2\0" + b"5 ", "the number of points that it states"),
        (b"IS\2\0" + b"13", b"IS\2\0" + b"10", "shares its ROI number"),
        (b"CLOSED_PLANAR", b"CLOSED_PLANAS", "damaged"),
        (b"-8.5000", b"-8.5e30", "in no patient"),
    ],
)
def test_a_structure_that_contradicts_itself_is_refused(scan, tmp_path, old, new, message):
    path = write_structure_set(tmp_path / "rs", scan, {"Eso": [OUTER], "Heart": [INNER]})
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_contour(path, scan)


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MOST_CONTOUR_POINTS", "more than 3 points"), ("MOST_ROWS_CROSSED", "longer than any")],
)
def test_a_structure_past_a_limit_is_refused(read, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match=message):
        read([OUTER])


def test_without_its_ct_a_thin_structure_gets_finer_pixels_and_says_so(scan, tmp_path):
    thin = [box(2.4, 6.9, 2, 6, z) for z in range(4)]
    found = read_contour(write_structure_set(tmp_path / "rs", scan, {"Eso": thin}))
    assert assess(found).volume_cc == pytest.approx(4.5 * 6 * 12 / 1000, rel=0.03)
    assert "voxels of 0.5 x 0.5 x 3 mm" in found.notes[0]


def test_without_the_ct_outlines_are_compared_on_the_masks_own_voxels(scan, tmp_path, cli):
    for name in ("rs.dcm", "mask.nii"):
        write_contour(contour(voxels_of(noise_ct()) > 0, SMALL), tmp_path / name, scan)
    for pair in (("rs.dcm", "mask.nii"), ("mask.nii", "rs.dcm"), ("rs.dcm", "rs.dcm")):
        assert cli("compare", *(tmp_path / name for name in pair), "--json").json["dice"] == 1


def test_all_the_labels_of_a_file_come_from_one_reading(tmp_path):
    labels = (noise_ct() > 0) + (noise_ct() > 500)
    sitk.WriteImage(labels, tmp_path / "labels.nrrd")
    source = open_contours(tmp_path / "labels.nrrd")
    (tmp_path / "labels.nrrd").unlink()
    assert source.names == ["Label 1", "Label 2"]
    assert np.array_equal(voxels_of(contour_in(source, 1)), voxels_of(labels) == 2)


@pytest.mark.parametrize(
    ("before", "change"), [(b"\x06\x30\x42\x00CS", 2048), (b"-8.5000", -2)], ids=["item", "points"]
)
def test_a_damaged_length_does_not_drop_the_following_contours(scan, tmp_path, before, change):
    path = write_structure_set(tmp_path / "rs", scan, {"Eso": [OUTER, box(1, 5, 1, 5, 3)]})
    data = bytearray(path.read_bytes())
    length = data.index(before) - (4 if change > 0 else 2)
    np.frombuffer(data, "<i2", 1, length)[0] += change
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read_contour(path, scan)


def test_an_empty_line_in_a_nrrd_header_does_not_become_voxels(tmp_path):
    write_contour(contour(voxels_of(noise_ct()) > 0, SMALL), path := tmp_path / "a.seg.nrrd")
    path.write_bytes(path.read_bytes().replace(b"\nSegmentation_", b"\n\nSegmentation_", 1))
    with pytest.raises(InputError, match="damaged or truncated after its header"):
        read_contour(path)


def test_an_outline_is_moved_by_its_offset_vector(scan, tmp_path):
    data = pydicom.dcmread(path := write_structure_set(tmp_path / "rs", scan, {"Eso": [OUTER]}))
    data.ROIContourSequence[0].ContourSequence[0].ContourOffsetVector = [0, 0, 3]
    data.save_as(path)
    assert voxels_of(read_contour(path, scan))[3].sum() == 100


def test_without_its_ct_a_sagittal_structure_is_refused(scan, tmp_path):
    sagittal = [np.roll(box(1, 9, 1, 5, x), 1, axis=1) for x in (2, 5, 8)]
    rois = {"Eso": sagittal, "Heart": [box(1, 5, 1, 5, z) for z in (2, 3)]}
    with pytest.raises(InputError, match="not axial; give --ct"):
        read_contour(write_structure_set(tmp_path / "rs", scan, rois))
