from argparse import ArgumentParser
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from generated import contour, tube
from simulated import add_case, drawn

from esophagus_suite.cli.options.cohorts import add_curation_options
from esophagus_suite.cohort.curation import Curation, choices_path, choose, write_choices
from esophagus_suite.cohort.measures import measure_cases
from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import find_cases


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    cohort, rng, gapped = tmp_path_factory.mktemp("cohort"), np.random.default_rng(0), tube()
    gapped[30] = False
    add_case(cohort, "automatic", replace(contour(tube()), automatic=True))
    add_case(cohort, "gapped", contour(gapped))
    add_case(cohort, "heart", contour(tube(), name="Heart"))
    add_case(cohort, "rough", drawn(rng, 0.9))
    add_case(cohort, "short", drawn(rng, 0.4, length_mm=90))
    add_case(cohort, "smooth", drawn(rng, 0.2))
    (cohort / "unreadable").mkdir()
    (cohort / "cases.csv").write_text("case,observer\nrough,Dr. A\nshort,B\nsmooth,B\n")
    return measure_cases(find_cases(cohort), tmp_path_factory.mktemp("measures"))


def chosen(outcomes, *arguments):
    add_curation_options(parser := ArgumentParser())
    return choose(outcomes, Curation.from_options(parser.parse_args(arguments)))


@pytest.mark.parametrize(
    ("arguments", "taken"),
    [
        ([], "gapped rough short smooth"),
        (["--full-length"], "gapped rough smooth"),
        (["--without-flags", "gap,truncated"], "rough smooth"),
        (["--without-flags", "fault", "--without-observer", "dr a"], "short smooth"),
        (["--observer", "b"], "short smooth"),
        (["--roughness-quantiles", "0.75"], "gapped short smooth"),
        (["--roughness-quantiles", "0,75-1"], "rough"),
        (["--observer", "B", "--roughness-quantiles", "0.5"], "smooth"),
    ],
)
def test_cases_are_chosen(outcomes, arguments, taken):
    assert [each.case.name for each in chosen(outcomes, *arguments) if each.taken] == taken.split()


def test_a_misspelt_observer_is_refused(outcomes):
    with pytest.raises(InputError, match="no case is by the observer 'Dr C'"):
        chosen(outcomes, "--without-observer", "Dr C")


def test_every_cases_reason_is_written_beside_the_model(outcomes, tmp_path):
    choices = chosen(outcomes, "--full-length", "--without-flags", "gap")
    write_choices(choices, choices_path(tmp_path / "model"))
    reasons = pd.read_csv(tmp_path / "model-cases.csv", index_col="case").reason
    assert len(reasons) == 7
    assert reasons["automatic"] == "its contour is automatic"
    assert reasons["gapped"] == "flagged: gap"
    assert reasons["short"].startswith("not full length")
    assert [each.case.name for each in choices if each.failed] == ["unreadable"]
