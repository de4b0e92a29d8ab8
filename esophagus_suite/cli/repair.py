"""esophagus-suite repair"""

from argparse import Namespace
from collections.abc import Collection

from esophagus_suite.cli.arguments import check_output, optional_ct, write_output
from esophagus_suite.cli.console import print_flags, print_json, print_table
from esophagus_suite.errors import InputError
from esophagus_suite.files.contours import read_contour
from esophagus_suite.flags import Kind
from esophagus_suite.quality.assessment import assess
from esophagus_suite.quality.repair import ONLY_ADDING, REPAIRABLE, of_kinds, repair
from esophagus_suite.reports.summaries import origin_rows, repair_rows


def run(options: Namespace) -> int:
    kinds = _kinds(options.only)
    check_output(options)
    ct = optional_ct(options)
    assessment = assess(
        read_contour(options.contour, ct, options.structure), ct.image if ct else None
    )
    result = repair(assessment, of_kinds(assessment, kinds))
    write_output(result.contour, ct, options)
    left = [flag for flag in assessment.flags if flag not in result.mended]
    if options.json:
        print_json(
            {
                "output": str(options.output),
                "made_by": result.contour.provenance,
                "added_cc": result.added_cc,
                "removed_cc": result.removed_cc,
                "repaired": [flag.as_fields() for flag in result.mended],
                "left": [flag.as_fields() for flag in left],
                "notes": result.contour.notes,
            }
        )
    else:
        rows = repair_rows(result, assessment, assess(result.contour, ct.image if ct else None))
        print_table(
            rows | origin_rows(result.contour) | {"Written to": options.output},
            result.contour.notes,
        )
        print_flags(result.mended, "Repaired")
        print_flags(left, "Left as it was")
    return 0


def _kinds(only: str | None) -> Collection[Kind]:
    if only is None:
        return ONLY_ADDING
    names = {name.strip().lower() for name in only.split(",")}
    if names == {"all"}:
        return REPAIRABLE
    if unknown := names - REPAIRABLE:
        raise InputError(
            f"cannot repair {min(unknown)!r}; --only takes all, or any of: "
            + ", ".join(sorted(REPAIRABLE))
        )
    return set(map(Kind, names))
