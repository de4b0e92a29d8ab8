import shutil

import numpy as np
import pytest
from generated import SMALL, box, dataset, noise_ct, voxels_of, write_dicom_ct, write_structure_set

from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import Case, find_cases, read_cohort
from esophagus_suite.files.images import write_image
from esophagus_suite.files.scans import read_ct


def ct(folder, patient="P1", **header):
    write_dicom_ct(noise_ct(), folder, PatientID=patient, **header)
    return read_ct(folder)


def contours(path, scan, slices=3, name="Esophagus", **header):
    rois = {name: [box(3.5, 8.5, 3.5, 8.5, z) for z in range(slices)]}
    return write_structure_set(path, scan, rois, **header)


def plan(folder, patient="P1", slices=3):
    return contours(folder / "RS.dcm", ct(folder, patient), slices)


def slices_drawn(case):
    return int(voxels_of(case.read_contour(case.read_series())).any(axis=(1, 2)).sum())


def drawn(cohort):
    return {case.name: slices_drawn(case) for case in find_cases(cohort)}


def images(folder):
    write_image(noise_ct(), folder / "ct.nii.gz")
    write_image(SMALL.image(np.ones(SMALL.shape, bool)), folder / "structures/Esophagus.nii.gz")


def test_cases_are_found_however_the_tree_is_laid_out(tmp_path):
    root = tmp_path / "cohort"
    plan(root / "together", "A", 2)
    contours(root / "2019/deep/study/RT/1.dcm", ct(root / "2019/deep/study/CT", "B"), 3)
    ct(root / "2019/deep/study/cone beam", "B")
    plan(root / "2019/other", "C", 4)
    plan(tmp_path / "packed/inner", "D", 5)
    shutil.make_archive(root / "packed", "zip", tmp_path / "packed")
    contours(root / "without CT/RS.dcm", ct(tmp_path / "elsewhere", "E"), 6)
    images(root / "images")
    expected = {"together": 2, "deep": 3, "other": 4, "packed.zip": 5, "without CT": 6, "images": 8}
    assert drawn(root) == expected


@pytest.mark.parametrize("below", ["", "CT"])
def test_one_case_is_a_cohort(tmp_path, below):
    contours(tmp_path / "one/RT/1.dcm", ct(tmp_path / "one" / below))
    assert drawn(tmp_path / "one") == {"one": 3}
    assert Case(tmp_path / "one").read_ct().grid.size == SMALL.size


def test_a_flat_export_is_split_by_scan(tmp_path):
    (flat := tmp_path / "flat").mkdir()
    for number, patient in enumerate(["A", "B", "A"]):
        plan(tmp_path / str(number), patient, 2 + number)
        for path in (tmp_path / str(number)).iterdir():
            path.rename(flat / f"{path.stem}-{number}.dcm")
    assert drawn(flat) == {"A": 2, "A (2)": 4, "B": 3}
    assert [len(case.files()) for case in find_cases(flat)] == [9, 9, 9]


def test_of_several_series_that_no_structure_set_names_none_is_guessed(tmp_path):
    for name in ("one", "other"):
        ct(tmp_path / name)
    for number, path in enumerate(sorted((tmp_path / "other").iterdir())):
        path.rename(tmp_path / f"one/3-{number}.dcm")  # neither first nor last
    (case,) = find_cases(tmp_path / "one")
    with pytest.raises(InputError, match="2 CT series"):
        case.read_ct()


def test_folders_that_share_a_ct_are_cases_of_one_patient(tmp_path):
    scan = ct(tmp_path / "CT")
    contours(tmp_path / "first/RS.dcm", scan, 2)
    contours(tmp_path / "second/RS.dcm", scan, 4)
    assert drawn(tmp_path) == {"first": 2, "second": 4}
    assert {(case.patient, case.has_ct) for case in find_cases(tmp_path)} == {("p1", True)}


def test_the_approved_set_is_taken_and_then_the_latest(tmp_path):
    scan = ct(tmp_path / "CT")
    contours(tmp_path / "a.dcm", scan, 2, StructureSetDate="20200101")
    contours(tmp_path / "b.dcm", scan, 3, StructureSetDate="20210101")
    contours(tmp_path / "c.dcm", scan, 4, StructureSetDate="20220101", ApprovalStatus="REJECTED")
    for slices, words in ((3, "the latest one"), (5, "the approved one")):
        case = Case(tmp_path)
        assert slices_drawn(case) == slices
        assert words in case.read_contour(scan).notes[-1]
        contours(
            tmp_path / "d.dcm", scan, 5, StructureSetDate="20100101", ApprovalStatus="APPROVED"
        )


def test_a_damaged_set_fails_its_case_and_an_empty_folder_is_listed(tmp_path):
    whole = plan(tmp_path / "damaged").read_bytes()
    (tmp_path / "damaged/approved.dcm").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty").mkdir()
    plan(tmp_path / "sound", "P2")
    damaged, empty, sound = find_cases(tmp_path)
    for case, cause in ((damaged, "approved.dcm is"), (empty, "no CT and no contour")):
        with pytest.raises(InputError, match=cause):
            case.read_contour(None)
    assert slices_drawn(sound) == 3


def test_the_table_is_joined_on_folder_or_patient_id(tmp_path):
    for name, patient in (("007", "X"), ("b", "00123"), ("c", "Y")):
        plan(tmp_path / name, patient)
    rows = ["Case;Physician;Sex;Site", "7;Dr. Á;F;lung", "123;dr á ;M;", "gone;B;F;"]
    (tmp_path / "Cases.csv").write_text("\r\n".join(rows), encoding="cp1252")
    cohort = read_cohort(tmp_path)
    assert [(case.observer, case.sex) for case in cohort.cases] == [
        ("Dr. Á", "F"),
        ("Dr. Á", "M"),
        ("", ""),
    ]
    assert cohort.cases[0].columns["site"] == "lung"
    assert cohort.unmatched == [(4, "gone")]


def test_two_scans_are_one_patients_where_only_the_table_says_so(tmp_path):
    for name in "abc":
        images(tmp_path / name)
    (tmp_path / "cases.csv").write_text("case,patient\na,17\nb,17\n")
    a, b, c = (case.patient for case in find_cases(tmp_path))
    assert a == b != c


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("case,observer\n01,A\n01,B\n", "lines 2 and 3 differ"),
        ("case,observer\n1,A\n", "could mean several cases"),
        ("case,observer\nx,A\n", "no row of"),
        ("name,observer\n01,A\n", "columns it needs"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, table, cause):
    images(tmp_path / "01")
    images(tmp_path / "001")
    (tmp_path / "cases.csv").write_text(table)
    with pytest.raises(InputError, match=cause):
        find_cases(tmp_path)


def test_without_a_table_the_observer_and_sex_come_from_dicom(tmp_path):
    seen = dataset(ObservationNumber=10, ReferencedROINumber=10, ROIInterpreter="Drew^It")
    scan = ct(tmp_path / "a", PatientSex="F")
    contours(
        tmp_path / "a/RS.dcm", scan, ReviewerName="Signed^It", RTROIObservationsSequence=[seen]
    )
    contours(tmp_path / "b/RS.dcm", ct(tmp_path / "b"), ReviewerName="Signed^It")
    found = [(case.observer, case.sex) for case in find_cases(tmp_path)]
    assert found == [("Drew It", "F"), ("Signed It", "")]
