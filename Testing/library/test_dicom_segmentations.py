import highdicom as hd
import numpy as np
import pydicom
import pytest
from generated import SMALL, edit, noise_ct, voxels_of, write_dicom_ct
from programs import dciodvfy_errors, needs
from pydicom.sr.codedict import codes
from pydicom.uid import RLELossless, generate_uid

from esophagus_suite.contour import Contour
from esophagus_suite.dicom.new_objects import REQUIRED_FROM_CT
from esophagus_suite.errors import InputError
from esophagus_suite.files.contours import open_contours, read_contour
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import Scan, read_ct
from esophagus_suite.geometry.grid import Grid, mask_on

# Frames of 21 x 15 bits do not end on a byte.
ODD = Grid((21, 15, 8), (1.0, 1.5, 3.0), (-10.0, -20.0, 30.0), (-1, 0, 0, 0, 1, 0, 0, 0, -1))
LABELS = np.digitize(voxels_of(noise_ct(ODD)), [0, 500]).astype(np.uint8)
LABELS[[0, 2, 4, 6, 7]] = 0  # so that only every second slice has a frame


@pytest.fixture
def odd(tmp_path):
    write_dicom_ct(noise_ct(ODD), tmp_path / "CT")
    return read_ct(tmp_path / "CT")


def write_with_highdicom(path, scan, kind, pixels=LABELS, **options):
    sources = [pydicom.dcmread(each.file) for each in scan.series.slices]
    for source in sources:
        source.update({keyword: None for keyword in REQUIRED_FROM_CT if keyword not in source})
    segments = [
        hd.seg.SegmentDescription(number, name, codes.SCT.Organ, codes.SCT.Organ, "MANUAL")
        for number, name in enumerate(["Heart", "Oesophagus"], 1)
    ]
    identity = generate_uid(), 1, generate_uid(), 1, "Other", "Other", "1", "1"
    hd.seg.Segmentation(sources, pixels, kind, segments, *identity, **options).save_as(path)
    return path


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("BINARY", {}),
        ("FRACTIONAL", {"pixels": np.stack([LABELS == 1, LABELS == 2], axis=-1) * 0.2 + 0.4}),
        ("LABELMAP", {}),
        ("LABELMAP", {"transfer_syntax_uid": RLELossless}),
    ],
)
def test_another_programs_segmentation_is_read(odd, tmp_path, kind, options):
    path = write_with_highdicom(tmp_path / "seg", odd, kind, **options)
    assert np.array_equal(voxels_of(read_contour(path, odd)), LABELS == 2)
    alone = read_contour(path, structure="heart")
    assert np.array_equal(mask_on(alone.mask, ODD), LABELS == 1)
    assert (alone.automatic, alone.is_esophagus) == (False, False)


def test_a_segmentation_of_another_ct_or_cut_short_is_refused(odd, tmp_path):
    path = write_with_highdicom(tmp_path / "seg", odd, "BINARY")
    whole = path.read_bytes()
    with pytest.raises(InputError, match="another patient"):
        read_contour(edit(path, PatientID="P2"), odd)
    with pytest.raises(InputError, match="another CT"):
        read_contour(edit(path, FrameOfReferenceUID="1.2"), odd)
    for length in range(400, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            read_contour(path, odd)


def test_ours_is_read_back_by_highdicom_on_the_slices_it_cites(odd, tmp_path):
    drawn = Contour(ODD.image(LABELS == 2), automatic=True, made_by="EsophagusSuite 1, a model")
    for _ in range(2):
        write_contour(drawn, tmp_path / "a.seg.dcm", odd)
    written = hd.seg.segread(tmp_path / "a.seg.dcm")
    uids = [each.uid for each in odd.series.slices]
    theirs = written.get_pixels_by_source_instance(uids, assert_missing_frames_are_empty=True)
    assert np.array_equal(theirs[..., 0], LABELS == 2)
    segment = written.get_segment_description(1)
    assert (segment.segmented_property_type.value, segment.SegmentDescription) == (
        "32849002",
        drawn.made_by,
    )
    assert segment.SegmentAlgorithmType == "AUTOMATIC"


@needs("dciodvfy")
def test_dciodvfy_accepts_ours(tmp_path):
    drawn = Contour(SMALL.image(voxels_of(noise_ct()) > 0), "Heart")
    write_contour(drawn, tmp_path / "a.seg.dcm", Scan(noise_ct()), write_ct=tmp_path / "CT")
    assert not dciodvfy_errors(tmp_path / "a.seg.dcm")


def test_a_label_maps_background_is_the_number_that_it_states(odd, tmp_path):
    data = pydicom.dcmread(path := write_with_highdicom(tmp_path / "seg", odd, "LABELMAP"))
    data.PixelPaddingValue, data.SegmentSequence[0].SegmentLabel = 1, "Lung"
    data.save_as(path)
    assert open_contours(path).names == ["Lung", "Oesophagus"]
