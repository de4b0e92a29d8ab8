"""The sets of structures that serve as priors, and each structure's value."""

import os
import re
from collections import Counter
from pathlib import Path

from esophagus_suite.errors import InputError
from esophagus_suite.priors.encoding import BASE
from esophagus_suite.priors.names import organ_named

CLINICAL_SET = ("Spleen", "Liver", "Eyes", "Kidneys", "Femurs", "Stomach", "Heart")
TOTALSEGMENTATOR_SET = (
    *("Humeri", "Scapulae", "Clavicles", "Femurs", "Hips", "Sacrum", "Spleen", "Liver"),
    *("Stomach", "Bladder", "Pancreas", "Kidneys", "Iliopsoas"),
)
_BRIGHTEST = 255


def value_table(encoding_name: str, own: str | None = None) -> dict[str, int]:
    """Even steps up to 255 over the paper's set for an encoding, or over the user's `own`.

    That is names joined by commas, or a text file of names.
    """
    if encoding_name == BASE:
        return {}
    names: tuple[str, ...]
    if own is None:
        names = TOTALSEGMENTATOR_SET if encoding_name == "mi-ts" else CLINICAL_SET
    elif encoding_name == "mi-ts":
        raise InputError("mi-ts has its own set of structures; for another set, use mi")
    else:
        names = _own_set(own)
    return {name: _BRIGHTEST * rank // len(names) for rank, name in enumerate(names, 1)}


def _own_set(own: str) -> tuple[str, ...]:
    text = own
    if os.path.isfile(own):  # noqa: PTH113, since a long list of names is no valid path
        try:
            text = Path(own).read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{own} is not UTF-8 text; save it as that") from None
    elif own.lower().endswith((".txt", ".csv")):
        raise InputError(f"{own} does not exist")
    names = tuple(filter(None, (each.strip().strip('"') for each in re.split(r"[,;\t\r\n]", text))))
    if numbers := [name for name in names if name.isdecimal()]:
        raise InputError(f"a set of priors lists names only, not numbers such as {numbers[0]}")
    if not 0 < len(names) <= _BRIGHTEST:
        raise InputError(f"a set of priors has 1 to {_BRIGHTEST} structures, not {len(names)}")
    covered = {name: organ_named(name).members for name in names}
    counts = Counter(each for name in names for each in covered[name])
    if repeated := [name for name in names if any(counts[each] > 1 for each in covered[name])]:
        raise InputError(f"the set of priors names a structure twice: {', '.join(repeated)}")
    return names
