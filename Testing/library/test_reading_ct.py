import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from generated import SMALL, TALL, box, noise_ct, voxels_of, write_dicom_ct, write_structure_set
from pydicom.uid import RLELossless
from scipy.spatial.transform import Rotation

from esophagus_suite.errors import InputError
from esophagus_suite.files.images import read_image
from esophagus_suite.files.scans import read_ct
from esophagus_suite.geometry.grid import Grid


def is_the_ct(scan):
    return scan.grid.matches(SMALL) and np.array_equal(voxels_of(scan.image), voxels_of(noise_ct()))


def edit(path, change):
    data = pydicom.dcmread(path)
    change(data)
    data.save_as(path)


def test_an_untidy_export_reads_like_a_clean_one(tmp_path):
    folder = tmp_path / "Pätient 1"
    paths = write_dicom_ct(noise_ct(), folder / "a/b", RescaleSlope=0.5, RescaleIntercept=-1000)
    write_dicom_ct(
        noise_ct()[:, :, :1], folder / "scout", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]
    )
    write_dicom_ct(noise_ct(), folder / "mip", ImageType=["DERIVED", "SECONDARY", "AXIAL", "MIP"])
    (folder / "notes.txt").write_text("not DICOM")
    (folder / "._1.dcm").write_bytes(b"macOS")
    shutil.copy(paths[0], folder / "copy.dcm")
    paths[1].rename(folder / "IM0001")
    paths[2].write_bytes(paths[2].read_bytes()[132:])
    edit(paths[3], lambda data: data.compress(RLELossless, generate_instance_uid=False))
    assert is_the_ct(read_ct(folder))


def test_several_series_need_a_choice_or_a_structure_set(scan, tmp_path):
    write_dicom_ct(noise_ct() + 5, tmp_path / "phase")
    uid = scan.series.header.SeriesInstanceUID
    with pytest.raises(InputError, match=f"2 CT series; choose with --series: .*{uid}"):
        read_ct(tmp_path)
    with pytest.raises(InputError, match=r"no series 1\.2"):
        read_ct(tmp_path, "1.2")
    assert is_the_ct(read_ct(tmp_path, uid))
    write_structure_set(tmp_path / "rs.dcm", scan, {"Eso": [box(1, 5, 1, 5, 2)]})
    assert is_the_ct(read_ct(tmp_path))
    elsewhere = write_structure_set(tmp_path / "rs2", read_ct(tmp_path / "phase"), {"Eso": []})
    assert np.array_equal(
        voxels_of(read_ct(tmp_path, contour=elsewhere).image), voxels_of(noise_ct() + 5)
    )


def test_a_structure_set_does_not_choose_between_patients(scan, tmp_path):
    write_dicom_ct(noise_ct(), tmp_path / "other", PatientID="P2")
    write_structure_set(tmp_path / "rs.dcm", scan, {"Eso": []})
    with pytest.raises(InputError, match="2 CT series of 2 patients"):
        read_ct(tmp_path)


def shift_one_sideways(paths):
    edit(paths[3], lambda data: setattr(data, "ImagePositionPatient", [-5, -20, 39]))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda paths: paths[3].unlink(), "missing or unevenly spaced.* 6.00 mm after z = 36.0"),
        (
            lambda paths: edit(
                paths[3], lambda d: setattr(d, "ImagePositionPatient", [-10, -20, 36])
            ),
            "two different slices at z = 36.0",
        ),
        (
            lambda paths: edit(paths[3], lambda d: setattr(d, "PixelSpacing", [2, 2])),
            "differ in size, spacing",
        ),
        (shift_one_sideways, "shifted sideways"),
        (
            lambda paths: [
                edit(path, lambda d: d.ImagePositionPatient.__setitem__(0, 20_000))
                for path in paths
            ],
            "invalid position",
        ),
        (lambda paths: [path.unlink() for path in paths[1:]], "only one slice"),
    ],
)
def test_a_broken_stack_is_refused_with_its_cause(tmp_path, damage, message):
    damage(write_dicom_ct(noise_ct(), tmp_path))
    with pytest.raises(InputError, match=message):
        read_ct(tmp_path)


def test_an_end_slice_cut_anywhere_is_never_dropped_in_silence(tmp_path):
    last = write_dicom_ct(noise_ct()[:, :, :3], tmp_path)[-1]
    whole = last.read_bytes()
    for length in [*range(0, 800, 2), len(whole) - 2]:
        last.write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            read_ct(tmp_path)


@pytest.mark.parametrize("name", ["ct.nii", "ct.nii.gz", "ct.nrrd", "ct.mha"])
@pytest.mark.parametrize("compressed", [False, True])
def test_image_files_are_read_and_truncated_ones_refused(tmp_path, name, compressed, capfd):
    path = tmp_path / "Ö ct" / name
    path.parent.mkdir()
    sitk.WriteImage(noise_ct(), path, compressed)
    assert is_the_ct(read_ct(path))
    for length in (-1000, 60):
        path.write_bytes(path.read_bytes()[:length])
        with pytest.raises(InputError, match="truncated"):
            read_ct(path)
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda image: image.SetSpacing([0.001, 0.001, 0.003]), "fits no patient"),
        (lambda image: image.SetDirection([1, 0, 0, 0, 1, 0.3, 0, 0, 1]), "sheared"),
    ],
)
def test_an_impossible_geometry_is_refused(tmp_path, change, message):
    change(image := noise_ct())
    sitk.WriteImage(image, tmp_path / "ct.nrrd")
    with pytest.raises(InputError, match=message):
        read_ct(tmp_path / "ct.nrrd")


@pytest.mark.parametrize(
    ("voxels", "message"),
    [
        (np.arange(60.0).reshape(3, 4, 5), "not a CT in Hounsfield units"),
        (np.full((3, 4, 5), np.nan), "not numbers"),
        (np.zeros((4, 5)), "2 dimensions"),
    ],
)
def test_other_images_are_not_taken_for_a_ct(tmp_path, voxels, message):
    sitk.WriteImage(sitk.GetImageFromArray(voxels), tmp_path / "image.nrrd")
    with pytest.raises(InputError, match=message):
        read_ct(tmp_path / "image.nrrd")


def test_a_sheared_nifti_is_refused_rather_than_straightened(tmp_path):
    sitk.WriteImage(noise_ct(), tmp_path / "ct.nii")
    with (tmp_path / "ct.nii").open("r+b") as file:
        file.seek(304)  # the third number of srow_y
        file.write(np.float32(0.8).tobytes())
    with pytest.raises(InputError, match="sheared"):
        read_ct(tmp_path / "ct.nii")


def test_a_header_that_claims_too_much_is_refused_before_reading(tmp_path):
    header = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\n\n"
    (tmp_path / "huge.nrrd").write_text(header)
    with pytest.raises(InputError, match="more than 2,000,000,000 voxels"):
        read_ct(tmp_path / "huge.nrrd")


def test_the_real_series_equals_simpleitks_reading(data):
    folder = data / "dicom/lctsc-s1-101/CT"
    theirs = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    ours = read_ct(folder)
    assert ours.grid.matches(Grid.of(theirs))
    assert np.array_equal(voxels_of(ours.image), voxels_of(theirs))


def test_a_header_slightly_off_orthonormal_is_read(data):
    assert read_ct(data / "totalsegmentator/s0002/ct.nii.gz").grid.size == (185, 128, 101)


def nifti_with(path, grid, **changes):
    """A NIfTI file with both of its transforms, and then some header fields changed."""
    offsets = {"qform_code": 252, "sform_code": 254, "srow": 280}
    sitk.WriteImage(noise_ct(grid), path)
    with path.open("r+b") as file:
        for field, value in changes.items():
            file.seek(offsets[field])
            file.write((np.float32(value) if field == "srow" else np.int16(value)).tobytes())
    return path


@pytest.mark.parametrize("handedness", [1, -1])
@pytest.mark.parametrize(("qform", "sform"), [(0, 1), (0, 2), (1, 0), (1, 1), (1, 2)])
def test_nifti_axes_that_rounding_left_askew_keep_their_direction(
    tmp_path, qform, sform, handedness
):
    axes = Rotation.from_euler("xyz", [5, 10, 80], degrees=True).as_matrix() * [1, handedness, 1]
    grid = replace(SMALL, direction=tuple(axes.ravel()))
    srow = np.diag([-1, -1, 1]) @ np.column_stack([grid.steps, grid.origin])
    srow[0, 1] += 0.0005
    path = nifti_with(tmp_path / "ct.nii", grid, qform_code=qform, sform_code=sform, srow=srow)
    assert read_ct(path).grid.corners() == pytest.approx(grid.corners(), abs=0.02)


def test_a_nifti_without_an_orientation_or_with_two_voxel_sizes_is_refused(tmp_path):
    with pytest.raises(InputError, match="states no orientation"):
        read_ct(nifti_with(tmp_path / "ct.nii", SMALL, qform_code=0, sform_code=0))
    with pytest.raises(InputError, match="two voxel sizes"):
        read_ct(nifti_with(tmp_path / "ct.nii", SMALL, qform_code=0, srow=2 * np.eye(3, 4)))


@pytest.mark.parametrize("name", ["ct.nrrd", "ct.mha"])
def test_a_file_that_was_converted_from_nifti_is_not_judged_as_one(tmp_path, name):
    sitk.WriteImage(noise_ct(TALL) < 0, tmp_path / "ct.nii")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "ct.nii"), tmp_path / name, useCompression=True)
    assert np.array_equal(voxels_of(read_image(tmp_path / name)), voxels_of(noise_ct(TALL)) < 0)
