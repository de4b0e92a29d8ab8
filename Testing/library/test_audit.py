import shutil
import subprocess
import sys
import time
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from generated import (
    PATIENT_NAME,
    box,
    contour,
    noise_ct,
    tube,
    write_dicom_ct,
    write_structure_set,
)
from scipy import stats
from simulated import add_case, drawn, observed_cohort

from esophagus_suite.cli.main import main
from esophagus_suite.cohort.labels import case_labels
from esophagus_suite.cohort.observers import ROUGHNESS, compare_observers
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.images import write_image
from esophagus_suite.files.scans import read_ct
from esophagus_suite.quality.assessment import assess

HABITS = {"Abel": {}, "Baker": {"error_mm": 1.5}, "Cole": {}, "Dunn": {"length_mm": 110}}


def table_in(folder):
    return pd.read_csv(
        folder / "cases.csv", encoding="utf-8-sig", keep_default_na=False, na_values=[""]
    )


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """A cohort, and the folder of its audit."""
    folder = tmp_path_factory.mktemp("clinic")
    cohort = observed_cohort(folder / "cohort", HABITS, patients=14)
    assert main(["audit", str(cohort), "-o", str(folder / "audit")]) == 0
    return cohort, folder / "audit"


def dunn_holm(table, measure):
    """From the textbook, with no statistics library."""
    ranks, total = table[measure].rank().groupby(table.observer), len(table)
    ties = table[measure].value_counts()
    spread = total * (total + 1) / 12 - (ties**3 - ties).sum() / (12 * (total - 1))
    means, sizes, raw = ranks.mean(), ranks.size(), {}
    for a, b in combinations(means.index, 2):
        z = abs(means[a] - means[b]) / np.sqrt(spread * (1 / sizes[a] + 1 / sizes[b]))
        raw[a, b] = 2 * stats.norm.sf(z)
    pairs = sorted(raw, key=raw.get)
    scaled = [min(raw[pair] * (len(pairs) - place), 1) for place, pair in enumerate(pairs)]
    return dict(zip(pairs, np.maximum.accumulate(scaled), strict=True))


def anova(table, measure):
    values, groups = table[measure], table.observer.nunique()
    within = ((values - values.groupby(table.observer).transform("mean")) ** 2).sum()
    between = ((values - values.mean()) ** 2).sum() - within
    freedom = groups - 1, len(table) - groups
    return stats.f.sf(between / freedom[0] / (within / freedom[1]), *freedom)


def test_the_rough_and_the_truncating_observer_are_told_apart_and_no_others(clinic, cli, tmp_path):
    cohort, audited = clinic
    before = {path: path.read_bytes() for path in audited.glob("*.*") if path.is_file()}
    summary = cli("audit", cohort, "-o", audited, "--names", "--json").json
    table = table_in(audited)
    for path, content in before.items():
        path.write_bytes(content)

    assert summary["resumed"] == 56
    apart = {key: set(map(tuple, each["apart"])) for key, each in summary["observers"].items()}
    assert apart[ROUGHNESS] == {("Baker", other) for other in HABITS if other != "Baker"}
    assert apart["length_mm"] == {(other, "Dunn") for other in HABITS if other != "Dunn"}
    for measure, found in summary["observers"].items():
        assert found["anova_p"] == pytest.approx(anova(table, measure), rel=1e-6, abs=0)
        for (a, b), p in dunn_holm(table, measure).items():
            assert found["pairwise_p"][a][b] == pytest.approx(p, rel=1e-6, abs=0)


def test_observers_are_named_only_on_request(clinic):
    _, audited = clinic
    for name in ("cases.csv", "report.html"):
        text = (audited / name).read_text(encoding="utf-8")
        assert "Observer 2" in text
        assert "Baker" not in text


def measured(habits, patients=20):
    rng = np.random.default_rng(1)
    checks = [(name, assess(drawn(rng, **habit))) for name, habit in habits * patients]
    return pd.DataFrame(
        {"observer": name, "slice_mm": check.maps.grid.spacing[2]} | check.as_fields()
        for name, check in checks
    )


def test_identical_observers_on_thin_and_thick_slices_are_not_told_apart():
    table = measured([("thin", {"slice_mm": 1.25}), ("thick", {"slice_mm": 3.0})])
    for measure in (ROUGHNESS, "length_mm"):
        comparison = compare_observers(table, measure)
        assert (comparison.apart, comparison.confounded) == ([], [])


def test_a_difference_that_may_be_the_slices_needs_like_slices_to_stand():
    thin = {"slice_mm": 1.25, "drawn_every_mm": 3.0}
    habits = [("A", thin), ("A", thin), ("B", {}), ("B", {})]
    comparison = compare_observers(measured(habits, 6), ROUGHNESS)
    assert (comparison.apart, comparison.confounded) == ([], [("B", "A")])
    assert np.isnan(comparison.tests.pairwise_p.loc["A", "B"])
    habits = [("A", thin), ("A", {}), ("B", {"error_mm": 1.5}), ("B", {"error_mm": 1.5})]
    assert compare_observers(measured(habits, 8), ROUGHNESS).apart == [("B", "A")]


def test_every_case_has_a_row_and_no_patient_is_named(cli, tmp_path):
    cohort, gapped = tmp_path / "cohort", tube()
    gapped[30] = False
    add_case(cohort, "case1", contour(gapped))
    add_case(cohort, "case2", replace(drawn(np.random.default_rng(0), 0.3), automatic=True))
    add_case(cohort, "case3", contour(tube()))
    add_case(cohort, "case4", contour(tube(), name="Heart"))
    for name in ("Müller Jörg", "Müller, replanned"):
        write_dicom_ct(noise_ct(), cohort / name)
        rois = {"Oesophagus": [box(3.5, 8.5, 3.5, 8.5, z) for z in range(6)]}
        path = write_structure_set(cohort / name / "RS Müller.dcm", read_ct(cohort / name), rois)
    path.write_bytes(path.read_bytes()[:900])
    rows = ["case,observer,patient", "case1,A,7", "case2,A,8", "case3,A,7", "Müller Anna,B,9"]
    (cohort / "cases.csv").write_text("\n".join(rows), encoding="utf-8")

    run = cli("audit", cohort, "-o", tmp_path / "out")
    table = table_in(tmp_path / "out").set_index("case")
    assert run.status == 1
    assert list(table.status) == ["ok", "failed", "ok", "ok", "ok", "failed"]
    assert list(table.label) == ["No. 1", "No. 2", "case1", "case2", "case3", "case4"]
    assert table.reason["Müller, replanned"].startswith("a file is")
    assert "no esophagus" in table.reason["case4"]
    assert (table["rank"]["case1"], table["flags"]["case1"]) == (1, "gap (fault) at 90 mm")
    assert list(table.index[table.in_tests]) == ["case1"]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "Line 5" in page
    assert "1 is automatic" in page
    assert PATIENT_NAME[:6] not in page + run.out + run.err

    case = cohort / "Müller Jörg"
    alone = cli("qc", case / "RS Müller.dcm", "--ct", case, "--json").json
    for key in ("edge_roughness", ROUGHNESS, "length_mm", "volume_cc"):
        assert table[key]["Müller Jörg"] == pytest.approx(alone[key])


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("plan_07", True),
        ("=1+1 <b>", True),
        ("Li", False),
        ("王", False),
        ("4711234", False),
        ("1950-02-03", False),
        ("J.S. 1950", False),
        ("123-4567", False),
    ],
)
def test_a_folders_name_is_shown_only_if_it_cannot_be_a_persons(name, shown):
    assert case_labels([Case(Path(name), name)]) == [name if shown else "No. 1"]


def test_with_the_ct_a_contour_is_checked_against_it(cli, tmp_path, chest, chest_result):
    moved = replace(chest_result.contour, mask=chest_result.contour.mask[:])
    moved.mask.SetOrigin(np.add(chest.GetOrigin(), (-30, 0, 0)))
    write_image(chest, tmp_path / "cohort/a/ct.nii")
    write_contour(moved, tmp_path / "cohort/a/structures/Esophagus.nrrd")
    cli("audit", tmp_path / "cohort", "-o", tmp_path / "out", "--with-ct")
    flags = table_in(tmp_path / "out")["flags"][0]
    assert "air (fault)" in flags
    assert "disagreement (note)" in flags


def test_another_structure_is_measured_and_not_called_faultless(cli, tmp_path):
    add_case(tmp_path / "cohort", "case1", contour(tube(), name="Aorta"))
    (tmp_path / "cohort/cases.csv").write_text("case,observer\ncase1,A")
    run = cli(
        "audit", tmp_path / "cohort", "-o", tmp_path / "out", "--structure", "aorta", "--json"
    )
    assert run.json["with_faults"] is None
    assert table_in(tmp_path / "out").length_mm[0] == 210
    assert "No faults were looked for" in (tmp_path / "out/report.html").read_text("utf-8")


def test_the_cohorts_own_table_is_never_replaced(clinic, cli, tmp_path):
    cohort, _ = clinic
    shutil.copy(cohort / "cases.csv", tmp_path)
    for output in (cohort, tmp_path):
        assert cli("audit", cohort, "-o", output).status == 2
        assert (output / "cases.csv").read_text().startswith("case,observer\n")


def test_an_audit_that_was_killed_gives_the_same_table(clinic, cli, tmp_path):
    psutil = pytest.importorskip("psutil")
    cohort, audited = clinic
    command = [sys.executable, "-m", "esophagus_suite", "audit", cohort, "-o", tmp_path]
    with psutil.Popen([*command, "--workers", "1"], stderr=subprocess.DEVNULL) as first:
        while len(list(tmp_path.glob(".finished/*.json"))) < 5:
            assert first.poll() is None
            time.sleep(0.005)
        for process in (first, *first.children()):
            process.kill()
    assert 5 <= cli(*command[3:], "--json").json["resumed"] < 56
    assert (tmp_path / "cases.csv").read_bytes() == (audited / "cases.csv").read_bytes()


def test_a_dask_cluster_gives_the_same_table(clinic, cli, tmp_path):
    distributed = pytest.importorskip("distributed")
    cohort, audited = clinic
    here = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **here) as cluster:
        run = cli("audit", cohort, "-o", tmp_path, "--scheduler", cluster.scheduler_address)
        with distributed.Client(cluster) as client:
            done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert run.status == 0, run.err
    assert sum(done.values()) >= 56
    assert min(done.values()) > 0
    assert (tmp_path / "cases.csv").read_bytes() == (audited / "cases.csv").read_bytes()
