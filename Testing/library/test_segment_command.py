import pandas as pd
import pytest
from generated import noise_ct, voxels_of, write_dicom_ct

from esophagus_suite import sample
from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.images import write_image
from esophagus_suite.files.scans import read_ct


def test_a_cohort_is_segmented_case_by_case(cli, tmp_path, chest, chest_result):
    cohort, output = tmp_path / "cohort", tmp_path / "out"
    write_dicom_ct(chest, cohort / "dicom")
    write_image(chest, cohort / "image/ct.nii")
    write_image(noise_ct(), cohort / "noise/ct.nii")
    assert cli("segment", cohort, "-o", output).status == 1
    table = pd.read_csv(output / "cases.csv", index_col="case")
    assert list(table.status) == ["ok", "ok", "failed"]
    assert table.output["dicom"].endswith(".dcm")
    for name, ct in (("dicom", read_ct(cohort / "dicom")), ("image", None)):
        written = read_contour(output / table.output[name], ct)
        assert written.automatic
        assert (voxels_of(written) != voxels_of(chest_result.contour)).sum() < 10
    assert "Resumed  2" in cli("segment", cohort, "-o", output).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--priors", "map.nrrd"], "takes no priors"),
        (["--margin", "3"], "margin"),
        (["--workers", "2"], "need a cohort"),
    ],
)
def test_options_that_would_do_nothing_are_refused(cli, tmp_path, arguments, cause):
    run = cli("segment", sample.CT, "-o", tmp_path / "out.nrrd", *arguments)
    assert run.status == 2
    assert cause in run.err
