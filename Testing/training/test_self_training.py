from dataclasses import replace

import numpy as np
import pytest
from generated import TALL, contour, tube
from scipy.special import expit

from esophagus_suite.models.calibre import tube_of_usual_calibre
from esophagus_suite.models.card import BUNDLED, read_card
from esophagus_suite.models.pipeline import Segmentation
from esophagus_suite.models.plausibility import IMPLAUSIBLE
from esophagus_suite.models.stage import SEGMENTER, Stage
from esophagus_suite.training.labels import from_teacher
from esophagus_suite.training.plan import Plan
from esophagus_suite.training.recipes import DEFAULT

STAGE = Stage((3.0, 1.0, 1.0), ((0.0, 1.0),), (1,), ((1, 1, 1),))


def taught_mm2(drawn_mm2, logits_per_mm):
    _, y, x = np.indices((6, 48, 48))
    inside_mm = np.sqrt(drawn_mm2 / np.pi) - np.hypot(y - 24.2, x - 24.4)
    probabilities = expit(logits_per_mm * inside_mm).astype(np.float32)
    taught = tube_of_usual_calibre(probabilities, np.zeros_like(probabilities), STAGE)
    return (taught.membership[3] > 0.5).sum()


@pytest.mark.parametrize(
    ("drawn_mm2", "least_mm2", "most_mm2"), [(90, 136, 160), (180, 174, 186), (310, 215, 241)]
)
def test_a_soft_outline_moves_only_as_far_as_the_experts_range(drawn_mm2, least_mm2, most_mm2):
    assert least_mm2 <= taught_mm2(drawn_mm2, logits_per_mm=1) <= most_mm2


@pytest.mark.parametrize("drawn_mm2", [70, 500])
def test_a_sharp_outline_keeps_its_unusual_calibre(drawn_mm2):
    assert taught_mm2(drawn_mm2, logits_per_mm=30) == pytest.approx(drawn_mm2, rel=0.06)


def test_a_teacher_with_nothing_to_draw_gives_an_empty_tube():
    nothing = np.zeros((6, 48, 48), np.float32)
    assert not tube_of_usual_calibre(nothing, nothing, STAGE).membership.any()


def test_a_pupil_is_not_taught_the_ends_an_unsure_slice_or_any_near_an_implausible_one():
    voxels, slices = tube(), np.arange(5, 75)
    centreline_mm = TALL.to_points([(30, 30, z) for z in slices])
    confidence = np.select([slices == 20, slices == 40], [0.6, IMPLAUSIBLE], 1)
    draft = Segmentation(contour(voxels), "teacher", "cpu", "", 0, centreline_mm, confidence)
    taught = (from_teacher(draft).known & voxels).any(axis=(1, 2))
    assert np.flatnonzero(taught).tolist() == [*range(7, 20), *range(21, 38), *range(43, 69)]


def test_only_a_first_teacher_is_trained_on_at_the_full_rate(tmp_path):
    bundled = BUNDLED / "esophagus"
    card = read_card(bundled)
    replace(card, training={"rounds": card.training["rounds"][:1]}).write(tmp_path)
    first, later = (
        Plan((), unlabelled=(tmp_path,), initial=each).fittings[SEGMENTER].learning_rate
        for each in (tmp_path, bundled)
    )
    assert later < first == DEFAULT.fittings[SEGMENTER].learning_rate
