"""The command line inside Slicer. Slicer reads this file in the locale's encoding: keep it ASCII.

Slicer --no-splash --no-main-window --python-script command_line.py -- segment CT -o OUT
"""

import sys
import traceback
from pathlib import Path

import slicer


def run() -> int:
    sys.path.insert(0, str(Path(sys.argv[0]).resolve().parents[2]))
    arguments = sys.argv[2:] if sys.argv[1:2] == ["--"] else sys.argv[1:]
    try:
        from esophagus_suite.cli.main import main

        return main(arguments)
    except SystemExit as stop:  # --help and --version
        return int(stop.code or 0)
    except ModuleNotFoundError as error:
        advice = "use this feature once in its Slicer module, which installs what it needs"
        print(f"{error.name} is missing: {advice}", file=sys.stderr)
        return 2
    except BaseException:  # Slicer would otherwise stay open, and the batch would hang
        traceback.print_exc()
        return 70


if __name__ == "__main__":
    slicer.util.exit(run())
