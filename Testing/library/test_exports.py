"""CTs as scanners and planning systems export them."""

import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from generated import (
    SMALL,
    box,
    contour,
    edit,
    merge_into_enhanced,
    noise_ct,
    voxels_of,
    write_dicom_ct,
    write_structure_set,
    zipped,
)
from pydicom import uid

from esophagus_suite.dicom import datasets, slices
from esophagus_suite.dicom.exports import DicomExport
from esophagus_suite.errors import AmbiguousSeriesError, InputError
from esophagus_suite.files.contours import contour_in, read_contour
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import read_ct
from esophagus_suite.geometry.grid import Grid, mask_on

NOISE = voxels_of(noise_ct())
SQUARES = {"Eso": [box(1.5, 5.5, 1.5, 5.5, z) for z in (2, 3)]}


def compress(path, syntax):
    data = pydicom.dcmread(path)
    if syntax in (uid.RLELossless, uid.JPEGLSLossless):
        data.compress(syntax, generate_instance_uid=False)
    elif syntax.is_compressed:  # only GDCM has these encoders here
        encoded = path.with_name(".encoded.dcm")
        compressor = "JPEG" if syntax == uid.JPEGLosslessSV1 else "JPEG2000"
        sitk.WriteImage(
            sitk.GetImageFromArray(data.pixel_array), encoded, True, compressor=compressor
        )
        theirs = pydicom.dcmread(encoded)
        assert theirs.file_meta.TransferSyntaxUID == syntax
        data["PixelData"] = theirs["PixelData"]
    data.file_meta.TransferSyntaxUID = syntax
    data.save_as(path)


@pytest.mark.parametrize(
    "syntax",
    [
        uid.JPEGLosslessSV1,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
        uid.RLELossless,
        uid.DeflatedExplicitVRLittleEndian,
        uid.ImplicitVRLittleEndian,
    ],
    ids=lambda syntax: syntax.keyword,
)
def test_compressed_slices_read_alike_and_a_cut_one_is_refused(tmp_path, syntax, capfd):
    paths = write_dicom_ct(noise_ct(), tmp_path / "CT", RescaleSlope=0.5, RescaleIntercept=-24)
    for path in paths:
        compress(path, syntax)
    for source in (tmp_path / "CT", zipped(tmp_path / "CT", tmp_path / "ct.zip")):
        assert np.array_equal(voxels_of(read_ct(source).image), NOISE)
    paths[0].write_bytes(paths[0].read_bytes()[:-200])
    with pytest.raises(InputError, match="truncated"):
        read_ct(tmp_path / "CT")
    assert not capfd.readouterr().err


def test_a_compression_without_a_decoder_is_named(tmp_path):
    path = write_dicom_ct(noise_ct(), tmp_path)[0]
    compress(path, uid.RLELossless)
    data = pydicom.dcmread(path)
    data.file_meta.TransferSyntaxUID = uid.HTJ2K
    data.save_as(path)
    with pytest.raises(InputError, match="compressed as High-Throughput JPEG 2000"):
        read_ct(tmp_path)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLSLossless])
def test_an_enhanced_ct_is_read_and_its_frames_are_cited(tmp_path, syntax):
    path = merge_into_enhanced(write_dicom_ct(noise_ct(), tmp_path / "CT"), tmp_path / "one/ct")
    compress(path, syntax)
    for source in (path, path.parent):
        scan = read_ct(source)
        assert scan.grid.matches(SMALL)
        assert np.array_equal(voxels_of(scan.image), NOISE)
    write_contour(contour(NOISE > 500, SMALL), tmp_path / "rs.dcm", scan)
    frames = pydicom.dcmread(path).PerFrameFunctionalGroupsSequence
    for item in pydicom.dcmread(tmp_path / "rs.dcm").ROIContourSequence[0].ContourSequence:
        (cited,) = item.ContourImageSequence
        place = frames[cited.ReferencedFrameNumber - 1].PlanePositionSequence[0]
        assert cited.ReferencedSOPClassUID == uid.EnhancedCTImageStorage
        assert item.ContourData[2] == place.ImagePositionPatient[2]


def test_a_zip_serves_as_ct_contour_and_structure_set_to_add_to(scan, tmp_path, cli):
    write_structure_set(tmp_path / "CT/plan/RS", scan, SQUARES)
    export = zipped(tmp_path / "CT", tmp_path / "Pätient 1.zip")
    assert cli("qc", export, "--json").json["volume_cc"] == pytest.approx(0.144)
    adding = "--add-to", export, "--name", "Copy", "-o", tmp_path / "new.dcm"
    assert cli("convert", export, "--ct", export, *adding).status == 0
    assert voxels_of(read_contour(tmp_path / "new.dcm", scan, "Copy")).sum() == 32

    write_structure_set(tmp_path / "CT/replan", scan, {"Eso": SQUARES["Eso"][:1]})
    zipped(tmp_path / "CT", export)
    with pytest.raises(InputError, match=r"more than one structure set.*1\.zip.replan"):
        read_contour(export)
    assert voxels_of(read_contour(export / "replan", read_ct(export))).sum() == 16


def test_a_zip_writes_nothing_whatever_its_names(scan, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "ct.zip", "w") as archive:
        for index, path in enumerate((tmp_path / "CT").iterdir()):
            folder = ["..", "/absolute", "a\\b", "C:"][index % 4]
            archive.writestr(f"{folder}/{path.name}", path.read_bytes())
        archive.writestr("__MACOSX/._1.dcm", b"not DICOM")
    monkeypatch.chdir(tmp_path / "CT")
    before = set(tmp_path.rglob("*"))
    assert np.array_equal(voxels_of(read_ct(tmp_path / "ct.zip").image), NOISE)
    assert set(tmp_path.rglob("*")) == before


def test_a_damaged_locked_or_bloated_zip_is_refused(scan, tmp_path, monkeypatch):
    path = zipped(tmp_path / "CT", tmp_path / "ct.zip")
    whole = path.read_bytes()
    flags = whole.index(b"PK\1\2") + 8
    for data, message in [
        (whole[:-500], "damaged or truncated"),
        (whole[:900] + bytes(4) + whole[904:], "damaged or truncated"),
        (whole[:flags] + b"\1" + whole[flags + 1 :], "needs a password"),
        (whole[: flags + 2] + b"\x09" + whole[flags + 3 :], "Deflate64; unpack it"),
    ]:
        path.write_bytes(data)
        with pytest.raises(InputError, match=message):
            read_ct(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("big", b"")
        archive.filelist[0].file_size = 21 * 10**9
    with pytest.raises(InputError, match="unpacks to more than 20 GB"):
        read_ct(path)
    monkeypatch.setattr(datasets, "MOST_FILES", 7)
    with pytest.raises(InputError, match="more than 7 files"):
        read_ct(tmp_path / "CT")


def test_a_series_that_claims_too_many_voxels_is_refused_from_its_headers(tmp_path):
    for path in write_dicom_ct(noise_ct(), tmp_path):
        edit(path, Rows=20000, Columns=20000, PixelSpacing=[0.05, 0.05])
    with pytest.raises(InputError, match="more than 2,000,000,000 voxels"):
        read_ct(tmp_path)


def test_headers_alone_give_the_same_contour(scan, tmp_path, monkeypatch):
    path = write_structure_set(tmp_path / "rs", scan, SQUARES)
    monkeypatch.delattr(slices, "stored_frames")
    export = DicomExport(tmp_path)
    mask = contour_in(export.structure_sets[0], 0, export.series()).mask
    assert np.array_equal(mask_on(mask, SMALL), voxels_of(read_contour(path, scan)))


def test_a_tilted_ct_keeps_its_anatomy_in_place_and_its_contours_on_its_slices(tmp_path):
    cos, sin = np.cos(np.radians(20)), np.sin(np.radians(20))
    tilted = Grid((30, 40, 12), (1.0, 1.0, 3.0), (0, 0, 0), (1, 0, 0, 0, cos, sin, 0, -sin, cos))

    def hounsfield(points):  # linear, so that interpolating changes nothing
        return points @ [7, 20, 3] - 600

    y, x = np.indices(tilted.shape[1:])
    first = tilted.to_points(np.stack([x, y, 0 * x], axis=-1))
    planes = np.array([hounsfield(np.add(first, [0, 0, 3 * k])) for k in range(12)])
    for k, path in enumerate(write_dicom_ct(tilted.image(planes.round()), tmp_path / "CT")):
        edit(path, ImagePositionPatient=[0, 0, 3 * k])
    scan = read_ct(tmp_path / "CT")
    assert "gantry tilt of 20°" in scan.series.notes[0]
    middle = np.s_[:, 14:36]
    places = scan.grid.to_points(np.moveaxis(np.indices(scan.grid.shape)[::-1], 0, -1))
    assert np.abs(voxels_of(scan.image) - hounsfield(places))[middle].max() <= 1

    voxels = np.zeros(scan.grid.shape, bool)
    voxels[2:9, 18:25, 5:9] = True
    for name in ("rs.dcm", "a.seg.dcm"):
        write_contour(contour(voxels, scan.grid), tmp_path / name, scan)
        assert np.array_equal(voxels_of(read_contour(tmp_path / name, scan)), voxels)
    for item in pydicom.dcmread(tmp_path / "rs.dcm").ROIContourSequence[0].ContourSequence:
        slices_up = np.reshape(item.ContourData, (-1, 3)) @ [0, sin, cos] / (3 * cos)
        assert np.allclose(slices_up, round(slices_up[0]), atol=1e-3)


def write_uneven(folder):
    heights, thicknesses = [0, 2, 4, 6, 10, 14, 18], [2, 2, 2, 2, 4, 4, 4]
    ramp = np.reshape(heights, (-1, 1, 1)) * 50 - 700 + np.zeros((7, 20, 24), np.int16)
    paths = write_dicom_ct(SMALL.image(ramp), folder)
    for path, z, thickness in zip(paths, heights, thicknesses, strict=True):
        edit(path, ImagePositionPatient=[0, 0, z], SliceThickness=thickness)
    return paths


def test_a_change_of_slice_thickness_is_interpolated_and_contours_stay_on_real_slices(tmp_path):
    write_uneven(tmp_path / "CT")
    scan = read_ct(tmp_path / "CT")
    assert voxels_of(scan.image)[:, 0, 0].tolist() == list(range(-700, 201, 100))
    real = [box(1.5, 5.5, 1.5, 5.5, z) for z in (2, 3, 5, 7)]
    found = read_contour(write_structure_set(tmp_path / "rs", scan, {"Eso": real}), scan)
    assert voxels_of(found).sum(axis=(1, 2)).tolist() == [0, 0, *[16] * 7, 0]
    assert found.notes == ("The CT's slice spacing varies; it was interpolated to 2 mm.",)
    write_contour(found, tmp_path / "out.dcm", scan)
    items = pydicom.dcmread(tmp_path / "out.dcm").ROIContourSequence[0].ContourSequence
    assert [item.ContourData[2] for item in items] == [4, 6, 10, 14]
    write_contour(found, tmp_path / "out.seg.dcm", scan)
    assert np.array_equal(voxels_of(read_contour(tmp_path / "out.seg.dcm", scan)), voxels_of(found))


@pytest.mark.parametrize("lost", [1, 3, 4, 5])
def test_a_slice_lost_from_an_uneven_ct_is_still_seen(tmp_path, lost):
    paths = write_uneven(tmp_path)
    paths[lost].unlink()
    with pytest.raises(InputError, match="missing or unevenly spaced"):
        read_ct(tmp_path)


@pytest.mark.parametrize(
    ("header", "seems"),
    [
        ({"ManufacturerModelName": "On-board Imager"}, "cone-beam"),
        ({"SeriesDescription": "kVCBCT_01a01"}, "cone-beam"),
        ({"SeriesDescription": "4D Thorax T-MIP"}, "intensity projection"),
    ],
)
def test_a_cone_beam_or_a_projection_is_taken_only_when_asked_for(tmp_path, header, seems):
    write_dicom_ct(noise_ct() + 5, tmp_path / "other", **header)
    with pytest.raises(AmbiguousSeriesError, match=f"no planning CT.*{seems}") as refusal:
        read_ct(tmp_path)
    assert seems in read_ct(tmp_path, *refusal.value.choices).series.notes[0]
    write_dicom_ct(noise_ct(), tmp_path / "CT", SeriesDescription="Halcyon thorax")
    assert np.array_equal(voxels_of(read_ct(tmp_path).image), NOISE)


def test_padding_that_would_be_metal_is_air_and_an_iodine_map_is_no_ct(tmp_path):
    padded = NOISE.copy()
    padded[:, 0], padded[:, 1] = 30000 - 1024, 29500 - 1024
    paths = write_dicom_ct(SMALL.image(padded), tmp_path)
    for path in paths:
        data = pydicom.dcmread(path)
        data.add_new("PixelPaddingValue", "SS", 30000)
        data.add_new("PixelPaddingRangeLimit", "SS", 29000)
        data.save_as(path)
    assert np.array_equal(voxels_of(read_ct(tmp_path).image), np.where(padded > 999, -1000, NOISE))
    edit(paths[0], RescaleType="MGML")
    with pytest.raises(InputError, match="not in Hounsfield units, but in MGML"):
        read_ct(tmp_path)


def test_a_dicomdir_a_plan_and_other_character_sets_change_nothing(tmp_path):
    name = "Yamada^Tarou=山田^太郎"
    japanese = {"SpecificCharacterSet": ["", "ISO 2022 IR 87"], "PatientName": name}
    paths = write_dicom_ct(noise_ct(), tmp_path / "CT", **japanese)
    for kind, file in ((uid.MediaStorageDirectoryStorage, "DICOMDIR"), (uid.RTPlanStorage, "RP")):
        data = pydicom.dcmread(paths[0], specific_tags=["SOPInstanceUID"])
        data.file_meta.MediaStorageSOPClassUID = kind
        data.save_as(tmp_path / "CT" / file)
    scan = read_ct(tmp_path / "CT")
    for output in ("rs.dcm", "a.seg.dcm"):
        write_contour(contour(NOISE > 0, SMALL, "Ösophagus"), tmp_path / output, scan)
        assert pydicom.dcmread(tmp_path / output).PatientName == name
        assert read_contour(tmp_path / output, scan).name == "Ösophagus"


def test_slices_large_enough_to_be_read_on_use_may_be_deflated(tmp_path):
    image = noise_ct(Grid((128, 128, 2), SMALL.spacing, SMALL.origin))
    for path in write_dicom_ct(image, tmp_path / "CT"):
        compress(path, uid.DeflatedExplicitVRLittleEndian)
    for source in (tmp_path / "CT", zipped(tmp_path / "CT", tmp_path / "ct.zip")):
        assert np.array_equal(voxels_of(read_ct(source).image), voxels_of(image))


def test_a_copy_counts_once_but_a_changed_one_with_the_same_uid_does_not(scan, tmp_path):
    copy = shutil.copy(write_structure_set(tmp_path / "a.dcm", scan, SQUARES), tmp_path / "b.dcm")
    assert read_contour(tmp_path, scan).name == "Eso"
    copy.write_bytes(copy.read_bytes().replace(b"-8.5000", b"-7.5000"))
    with pytest.raises(InputError, match="more than one structure set"):
        read_contour(tmp_path, scan)


def test_convert_and_compare_decode_no_pixels_but_for_a_new_series(
    scan, tmp_path, cli, monkeypatch
):
    drawn, ct = write_structure_set(tmp_path / "rs.dcm", scan, SQUARES), ("--ct", tmp_path / "CT")
    copy = "-o", tmp_path / "new/rs.dcm", "--write-ct", tmp_path / "new"
    assert cli("convert", drawn, *ct, *copy).status == 0
    assert np.array_equal(voxels_of(read_ct(tmp_path / "new").image), NOISE)
    monkeypatch.delattr(slices, "stored_frames")
    for path in (tmp_path / name for name in ("a.nrrd", "a.dcm", "a.seg.dcm")):
        assert cli("convert", drawn, *ct, "-o", path).status == 0
        assert cli("compare", drawn, path, *ct, "--json").json["dice"] == 1
    assert np.array_equal(
        voxels_of(sitk.ReadImage(tmp_path / "a.nrrd")), voxels_of(read_contour(drawn, scan))
    )


def test_convert_and_compare_start_without_libraries_that_they_do_not_use():
    script = "import sys, esophagus_suite.cli.main"
    for command in ("convert", "compare"):
        script += f", esophagus_suite.cli.{command}; print(*sys.modules); import sys"
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    convert, compare = (set(line.split()) for line in lines)
    assert "scipy" not in convert
    assert not compare & {"scipy", "skimage", "highdicom", "pandas", "onnxruntime"}
