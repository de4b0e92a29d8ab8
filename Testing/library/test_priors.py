import gzip
import shutil
import struct
import tracemalloc
from functools import partial

import numpy as np
import pytest
import SimpleITK as sitk
from generated import SMALL, box, contour, noise_ct, voxels_of, write_structure_set
from hypothesis import given
from hypothesis import strategies as st

from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import find_cases
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import Scan, read_ct
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.priors.names import organ_named
from esophagus_suite.priors.priors import Candidate, attach
from esophagus_suite.priors.reading import read_priors
from esophagus_suite.priors.structures import CLINICAL_SET, TOTALSEGMENTATOR_SET, value_table

SPELLINGS = {
    "Brainstem": "BrainStem|Brain Stem|BRAIN_STEM|Hirnstamm|Tronc cérébral|Brainstem^AI",
    "SpinalCord": "Cord|spinal_cord|Spinal Cord|Myelon|Rückenmark|OAR_Cord|SpinalCord~",
    "Mandible": "Bone_Mandible|mandible|Mandibula",
    "LeftParotid": "Parotid_L|Lt Parotid|L_parotid|parotid_gland_left|LTPAROTID|Parotis li",
    "RightParotid": "Parotid_R|Parotid (R)|ParotidR|Rt. Parotid|Glnd_Parotid_R|Parotide droite",
    "Parotids": "Parotid|Both parotids",
    "Esophagus": "esophagus|Oesophagus|ESO|Esophagus~",
    "Kidney_L": "kidney_left|left kidney|Kidney Left|Niere links",
    "Kidneys": "Kidney_total|Kidneys",
    "Eye_R": "eye_right|eyeball_right|Right eye|Globe_R",
    "Iliopsoas_L": "iliopsoas_left|left iliopsoas muscle",
    "Clavicle_R": "clavicula_right|right clavicle",
    "Bladder": "urinary_bladder|Urinary bladder",
    "Liver": "LIVER|Leber",
    "Femur_R": "femur_right|FemurR",
    "Vertebra_T1": "vertebrae_T1|VB_T01|T1 vertebra",
    "Vertebra_L4": "vertebrae_L4|VB_L4",
    "Thyroid cartilage": "thyroid_cartilage|ThyroidCartilage",
}
OTHERS = (
    "SpinalCord_PRV|SpinalCord_PRV05|PRV Cord|Cord+5mm|Cord+|Cord_05|SpinalCanal|z_Cord|_Cord"
    "|Brainstem_Core|Brainstem exp|Parotid_L-PTV|optParotid_L|Parotid_L_NAdj|Mandible-PTV"
    "|Esophagus_PRV|Liver-GTV|liver_vessels|kidney_cyst_left|Kidney_Cortex_L|Femur_Head_R"
    "|Femoral Head RT|eye_lens_right|optBladder|Bladder_Wall|vertebrae_T11|T1|L4|Kidney_L_R"
)


def cube(x=2, y=2, z=2, side=3, grid=SMALL):
    voxels = np.zeros(grid.shape, bool)
    voxels[z : z + side, y : y + side, x : x + side] = True
    return voxels


def source(grid=SMALL, **masks):
    return [Candidate(name, partial(grid.image, voxels)) for name, voxels in masks.items()]


def label_map(path, ids, table=None):
    voxels = sum(cube(x=4 * index).astype(np.uint8) * label for index, label in enumerate(ids))
    sitk.WriteImage(SMALL.image(voxels), path)
    if table:
        rows = (f'<Label Key="{i}" Red="1"><![CDATA[{name}]]></Label>' for i, name in table.items())
        xml = f"<CaretExtension>{''.join(rows)}</CaretExtension>".encode().ljust(1016)
        old = gzip.decompress(path.read_bytes())
        header = old[:108] + struct.pack("<f", 352 + 1024) + old[112:348] + b"\1\0\0\0"
        path.write_bytes(gzip.compress(header + struct.pack("<ii", 1024, 0) + xml + old[352:]))
    return path


def test_spellings_of_one_organ_match_and_nothing_else_does():
    organs = {name: organ_named(name) for name in SPELLINGS}
    assert len(set(organs.values())) == len(organs)
    for name, spellings in SPELLINGS.items():
        assert [each for each in spellings.split("|") if organ_named(each) != organs[name]] == []
    assert [each for each in OTHERS.split("|") if organ_named(each) in organs.values()] == []


def test_value_tables_are_fixed():
    assert value_table("base") == {}
    assert value_table("mi") == dict(
        zip(CLINICAL_SET, (36, 72, 109, 145, 182, 218, 255), strict=True)
    )
    assert tuple(value_table("mi-ts")) == TOTALSEGMENTATOR_SET


@pytest.mark.parametrize(
    "text", ["Cord, Kidneys", "\ufeffCord\r\nKidneys\r\n\r\n", '"Cord";Kidneys']
)
def test_a_users_set_is_a_list_or_a_file(text, tmp_path):
    (tmp_path / "my, set.txt").write_bytes(text.encode())
    expected = {"Cord": 127, "Kidneys": 255}
    assert value_table("mi", str(tmp_path / "my, set.txt")) == expected
    assert value_table("eq-z", "Cord,Kidneys") == expected


@pytest.mark.parametrize(
    ("encoding", "own", "cause"),
    [
        ("mi", "Cord,SpinalCord", "twice"),
        ("mi", "Kidneys,Kidney_L", "twice"),
        ("mi", "Liver,10", "names only"),
        ("mi", " , ", "not 0"),
        ("mi", "gone.txt", "does not exist"),
        ("mi-ts", "Cord", "its own set"),
    ],
)
def test_bad_sets_are_refused(encoding, own, cause):
    with pytest.raises(InputError, match=cause):
        value_table(encoding, own)


@given(st.permutations(["Liver", "Spleen", "Heart"]), st.permutations(["Liver", "Spleen", "Heart"]))
def test_overlaps_take_the_highest_value_in_any_order(stored, wanted):
    masks = {"Liver": cube(2), "Spleen": cube(3), "Heart": cube(4)}
    values = {name: {"Liver": 30, "Spleen": 10, "Heart": 20}[name] for name in wanted}
    priors = attach([source(**{name: masks[name] for name in stored})], noise_ct(), wanted)
    expected = np.max([masks[name] * value for name, value in values.items()], axis=0)
    assert np.array_equal(priors.value_map(SMALL, values), expected)


@given(
    st.tuples(*[st.floats(0.5, 5)] * 3),
    st.tuples(*[st.floats(-8, 8)] * 3),
    st.sampled_from(["LPS", "RAI", "SLA"]),
)
def test_a_value_map_equals_resampling_the_whole_mask(spacing, shift, axes):
    mask = SMALL.image(cube(5, 6, 2, side=5))
    grid = Grid((14, 14, 14), spacing, tuple(np.add(SMALL.origin, shift) + 0.0123))
    priors = attach([[Candidate("Liver", lambda: sitk.DICOMOrient(mask, axes))]], None, ["Liver"])
    blank = grid.image(np.zeros(grid.shape, np.uint8))
    expected = sitk.Resample(mask, blank, sitk.Transform(), sitk.sitkNearestNeighbor)
    assert np.array_equal(priors.value_map(grid, {"Liver": 9}), 9 * voxels_of(expected))


@pytest.mark.parametrize(
    ("held", "absent", "state"),
    [
        (["Kidneys"], [], "found"),
        (["Kidney_L", "kidney_right"], [], "found"),
        (["Kidney_L"], [], "missing"),
        (["Kidney_L"], ["Kidney_L"], "missing"),
        (["Kidney_L"], ["right kidney"], "found"),
        ([], ["Kidney_R"], "missing"),
        ([], ["Kidney_R", "Kidney_L"], "absent"),
        ([], ["kidneys"], "absent"),
    ],
)
def test_a_pair_needs_both_sides_or_the_users_word(held, absent, state):
    priors = attach([source(**dict.fromkeys(held, cube()))], None, ["Kidneys"], absent)
    assert [each for each in ("found", "missing", "absent") if getattr(priors, each)] == [state]


def test_declaring_an_organ_absent_never_hides_it_and_a_typo_is_refused():
    priors = attach([source(Spleen=cube())], None, ["Spleen"], ["spleen"])
    assert priors.found == ("Spleen",)
    assert "declared absent" in priors.notes[0]
    with pytest.raises(InputError, match="Splen cannot be declared absent"):
        attach([], None, ["Spleen"], ["Splen"])


def test_rival_names_are_ranked_or_refused():
    def taken(*names):
        return attach([source(**dict.fromkeys(names, cube()))], None, ["SpinalCord"]).rows(
            ["SpinalCord"]
        )["SpinalCord"]

    assert taken("Cord", "spinalcord") == "spinalcord"
    assert taken("SpinalCord^AI", "Cord", "Cord_PRV") == "Cord"
    with pytest.raises(InputError, match="'Cord', 'Myelon'"):
        taken("Myelon", "Cord")


def test_priors_beside_the_ct_are_refused():
    elsewhere = SMALL.part((0, 0, 50), (24, 20, 58))
    with pytest.raises(InputError, match="do not overlap the CT"):
        attach([source(elsewhere, Liver=cube())], noise_ct(), ["Liver"])


def test_a_structure_set_gives_priors_and_must_be_the_cts(scan, tmp_path):
    square = [box(1.5, 4.5, 1.5, 4.5, z) for z in (2, 3, 4)]
    rois = {"Cord": square, "Cord_PRV": [box(0, 9, 0, 9, 3)], "Mandible": []}
    path = write_structure_set(tmp_path / "RS.dcm", scan, rois)
    for given_as in (path, tmp_path, *find_cases(tmp_path)):
        priors = read_priors(given_as, scan, ["SpinalCord", "Mandible"])
        assert priors.missing == ("Mandible",)
        assert np.array_equal(priors.value_map(scan.grid, {"SpinalCord": 1}), cube())
    write_structure_set(path, scan, rois, PatientID="P2")
    with pytest.raises(InputError, match="another patient"):
        read_priors(path, scan, ["SpinalCord"])


@pytest.mark.parametrize("name", ["organs.seg.nrrd", "organs.seg.dcm"])
def test_a_segmentation_gives_priors_by_its_segments_names(name, scan, tmp_path):
    write_contour(contour(cube(), scan.grid, "Parotid_L"), tmp_path / name, scan)
    priors = read_priors(tmp_path / name, scan, ["LeftParotid", "RightParotid"])
    assert priors.missing == ("RightParotid",)
    assert np.array_equal(priors.value_map(scan.grid, {"LeftParotid": 1}), cube())


def test_a_folder_with_nothing_in_it_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no masks"):
        read_priors(tmp_path, None, ["Liver"])


def test_a_cases_own_contours_come_before_totalsegmentators(tmp_path):
    (tmp_path / "structures").mkdir()
    sitk.WriteImage(SMALL.image(cube(12)), tmp_path / "structures/Leber.nrrd")
    (tmp_path / "structures/Unwanted.nii.gz").write_text("never read")
    label_map(tmp_path / "totalsegmentator.nii.gz", [5, 1, 117])
    priors = read_priors(tmp_path, Scan(noise_ct()), ["Liver", "Spleen"])
    assert priors.rows(["Liver", "Spleen"]) == {"Liver": "Leber", "Spleen": "spleen"}


def test_the_version_of_a_maps_ids_is_told_or_asked_for(tmp_path):
    def found(path, **options):
        return read_priors(path, None, ["Pancreas", "Aorta"], **options).found

    bare = label_map(tmp_path / "labels_v1.nii.gz", [5, 7])
    with pytest.raises(InputError, match="--labels v1 or --labels v2"):
        found(bare)
    assert (found(bare, labels="v1"), found(bare, labels="v2")) == (("Aorta",), ("Pancreas",))
    with_sternum = label_map(tmp_path / "b.nii.gz", [7, 116])
    assert found(with_sternum) == ("Pancreas",)
    with pytest.raises(InputError, match="does not hold TotalSegmentator's v1"):
        found(with_sternum, labels="v1")
    assert found(label_map(tmp_path / "c.nii.gz", [5, 7], {5: "aorta"}), labels="v2") == ("Aorta",)
    with pytest.raises(InputError, match="not TotalSegmentator's"):
        found(label_map(tmp_path / "d.nii.gz", [7, 200]))
    sitk.WriteImage(noise_ct(), tmp_path / "ct.nii")
    with pytest.raises(InputError, match="not a label map"):
        found(tmp_path / "ct.nii")


def test_a_whole_body_scan_keeps_only_its_structures_boxes():
    grid = Grid((512, 512, 360), (1.2, 1.2, 5.0), (0.0, 0.0, 0.0))
    names = [name for name in TOTALSEGMENTATOR_SET if not organ_named(name).sides]
    held = [
        Candidate(name, lambda z=50 * index: grid.image(cube(200, 200, z, 40, grid)))
        for index, name in enumerate(names)
    ]
    tracemalloc.start()
    priors = attach([held], None, TOTALSEGMENTATOR_SET)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * 512 * 512 * 360
    assert {piece.mask.GetSize() for (piece,) in priors.pieces.values()} == {(40, 40, 40)}


@pytest.mark.parametrize("encoding", ["mi", "mi-z", "eq-z", "crop-z", "mi-ts"])
def test_the_command_writes_each_encodings_channels(encoding, cli, tmp_path):
    sitk.WriteImage(noise_ct(), tmp_path / "ct.nii.gz")
    labels, out = label_map(tmp_path / "l.nii.gz", [5, 1, 117]), tmp_path / "p.nii.gz"
    command = (
        "priors",
        tmp_path / "ct.nii.gz",
        "--from",
        labels,
        "--encoding",
        encoding,
        "-o",
        out,
    )
    assert "missing" in cli(*command).out
    said = cli(*command, "--absent", "stomach", "--json").json
    assert (said["found"], said["absent"]) == (["Spleen", "Liver"], ["Stomach"])
    inside, values = cube(0) | cube(4), said["values"]
    layers = {
        "eq-z": [255 * inside],
        "crop-z": [np.where(inside, voxels_of(noise_ct()), each) for each in (0, 255)],
    }.get(encoding, [cube(0) * values["Liver"] + cube(4) * values["Spleen"]])
    if encoding.endswith("-z"):
        layers = [(layer - layer.mean()) / layer.std() for layer in layers]
    written = sitk.ReadImage(out)
    assert Grid.of(written).matches(SMALL)
    assert np.allclose(voxels_of(written), np.stack(layers, -1).squeeze(), atol=1e-4)


def test_the_command_replaces_no_file_of_the_users(cli, tmp_path):
    sitk.WriteImage(noise_ct(), ct := tmp_path / "ct.nii.gz")
    labels = label_map(tmp_path / "l.nii.gz", [5, 117])
    for out in (ct, labels, shutil.copy(labels, tmp_path / "other.nii.gz")):
        before = out.read_bytes()
        assert cli("priors", ct, "--from", labels, "-o", out).status == 2
        assert out.read_bytes() == before


def test_both_versions_of_a_real_map_give_the_same_priors(data):
    case = data / "totalsegmentator/abdomen"
    ct, wanted = read_ct(case / "ct.nii.gz"), {*CLINICAL_SET, *TOTALSEGMENTATOR_SET}
    old = read_priors(case / "labels_v1.nii.gz", ct, wanted, labels="v1")
    new = read_priors(case / "labels_v2.nii.gz", ct, wanted)
    assert (
        set(old.found)
        == set(new.found)
        == wanted - {*("Eyes", "Heart", "Humeri", "Scapulae", "Clavicles")}
    )
    for name in new.found:
        a, b = (each.value_map(ct.grid, {name: 1}) for each in (old, new))
        assert 2 * (a & b).sum() / (a.sum() + b.sum()) >= 0.65, name
    with pytest.raises(InputError, match="side by side"):
        read_priors(case / "labels_v1.nii.gz", ct, wanted, labels="v2")


@pytest.mark.parametrize("path", ["s0002", "s0002/segmentations", "s0003/labels_v2.nii.gz"])
def test_real_folders_and_maps_load(path, data):
    path = data / "totalsegmentator" / path
    ct = read_ct((path if path.name == "s0002" else path.parent) / "ct.nii.gz")
    priors = read_priors(path, ct, ["SpinalCord", "Esophagus", "Clavicles", "Liver"])
    assert priors.missing == ("Liver",)


def test_masks_fit_a_ct_whose_axes_are_slightly_askew(data):
    ct = read_ct(data / "totalsegmentator/s0002/ct.nii.gz")
    bones = read_priors(data / "totalsegmentator/s0002", ct, ["Clavicles"])
    assert (voxels_of(ct.image)[bones.value_map(ct.grid, {"Clavicles": 1}) > 0] > 100).mean() > 0.6


def test_another_patients_map_in_the_same_coordinates_is_refused(data):
    ct = read_ct(data / "totalsegmentator/abdomen/ct.nii.gz")
    with pytest.raises(InputError, match="do not fit the CT"):
        read_priors(data / "totalsegmentator/s0327", ct, TOTALSEGMENTATOR_SET)
