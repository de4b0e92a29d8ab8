"""esophagus-suite regions"""

from argparse import Namespace

from esophagus_suite.cli.console import print_json, print_table
from esophagus_suite.files.scans import read_ct
from esophagus_suite.priors.reading import own_grid, read_priors
from esophagus_suite.priors.regions import LANDMARKS, MAIN_LANDMARKS, region_rows, regions_of_scan
from esophagus_suite.priors.writing import check_destination, write_regions


def run(options: Namespace) -> int:
    check_destination(options.output, [options.ct, options.source])
    ct = read_ct(options.ct, options.series, options.source) if options.ct else None
    landmarks = read_priors(options.source, ct, LANDMARKS, labels=options.labels)
    grid = ct.grid if ct else own_grid(options.source)
    regions = regions_of_scan(landmarks, grid)
    write_regions(regions, grid, options.output)
    if options.json:
        described = [
            {
                "name": each.name,
                "label": each.label,
                "bottom_z_mm": round(each.bottom_mm, 2),
                "top_z_mm": round(each.top_mm, 2),
            }
            for each in regions
        ]
        missing = [name for name in MAIN_LANDMARKS if name in landmarks.missing]
        print_json(
            {"regions": described, "missing_landmarks": missing, "output": str(options.output)}
        )
    else:
        rows = region_rows(regions, landmarks)
        print_table(rows | {"Written to": options.output}, landmarks.notes)
    return 0
