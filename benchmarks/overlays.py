"""Draw a model's contour on every scan of some cohorts, to be judged by eye.

python benchmarks/overlays.py COHORT... -o DIR [--model MODEL]
"""

import argparse
from pathlib import Path

from esophagus_suite.errors import OrganNotFoundError
from esophagus_suite.files.cohorts import find_cases
from esophagus_suite.models.model import load_model
from esophagus_suite.models.pipeline import segment
from esophagus_suite.pictures.contours import overlay_figure
from esophagus_suite.pictures.saving import save_picture
from esophagus_suite.quality.assessment import assess


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--model", default="esophagus")
    options = parser.parse_args()
    model = load_model(options.model)
    for case in (case for cohort in options.cohorts for case in find_cases(cohort)):
        ct, name = case.read_ct().image, case.folder.name
        try:
            result = segment(ct, model)
        except OrganNotFoundError as error:
            print(f"{name}: {error}")
            continue
        check = assess(result.contour, ct, doubts=result.flags)
        kinds = ", ".join(flag.kind for flag in check.flags)
        print(
            f"{name}: {check.length_mm:.0f} mm, {check.volume_cc:.1f} cc, "
            f"confidence {result.confidence.mean():.2f}, flags: {kinds or 'none'}"
        )
        save_picture(overlay_figure(ct, result.contour.mask, 3, 7), options.output / f"{name}.png")


if __name__ == "__main__":
    main()
