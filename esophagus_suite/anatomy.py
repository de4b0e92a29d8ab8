"""What the esophagus is called, how it is coded, and when a contour counts as whole."""

import re
import unicodedata
from collections.abc import Sequence

from esophagus_suite.errors import InputError, UnknownStructureError

ESOPHAGUS = "Esophagus"
PARTIAL_MARK = "~"  # AAPM TG-263
FMA_CODE = "7131"
SNOMED_CODE = "32849002"
COLOUR = (255, 140, 0)
FULL_LENGTH_MM = 180.0  # Yan et al.'s cut-off
LONGEST_MM = 290.0  # cricoid to stomach, in a tall patient

SLICER_TYPE = "~SCT^32849002^Esophagus~"
SLICER_TERMINOLOGY = (
    "Segmentation category and type - DICOM master list~SCT^123037004^Anatomical Structure"
    f"{SLICER_TYPE}^^~Anatomic codes - DICOM master list~^^~^^"
)

# The whole name must match, which keeps out Esophagus_PRV, z_Eso, Eso+5mm and their like.
_ESOPHAGUS_NAME = re.compile(
    r"""(oar[ _-]?|o[ _-])?
    (o?eso(ph?|f)?|o?eso(ph|f)ag(us|e|o|ul)?|osophagus|oso|slokdarm|speisero(e)?hre
      |matstrupe|spiseror|ruokatorvi|przełyk|przelyk|jicen|пищевод|食道|食管|식도)
    ~?([\^_ ]ai)?""",
    re.VERBOSE,
)
_DERIVED = re.compile(r"(?<![a-z])([cgip]tv|prv|nadj|opt|avoid)|^z[_ ]?eso|^z_|\d\s?mm")
_OTHER_ORGAN = re.compile(
    r"""(?<![a-z])(left|right|lt|rt)?
    (body|external|skin|lung|heart|aorta|trachea|bronch|airway|(spinal)?(cord|canal)|spine|vertebra
      |rib|bone|liver|stomach|spleen|kidney|bowel|bladder|rectum|prostate|femur|breast|brain(stem)?
      |eye|parotid|mandible|larynx|thyroid|pancreas|tumou?r|target|node)
    (s|e|us|l|r|left|right)?(?![a-z0-9])""",
    re.VERBOSE,
)


def _folded(name: str) -> str:
    letters = unicodedata.normalize("NFD", name.strip().casefold().replace("œ", "oe"))
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return unicodedata.normalize("NFC", bare.replace("ø", "o"))


def is_full_length(length_mm: float) -> bool:
    return round(length_mm, 2) >= FULL_LENGTH_MM  # headers round their spacings


def is_esophagus(name: str) -> bool:
    """Whether `name` means the organ itself, in any letter case and the common languages."""
    return _ESOPHAGUS_NAME.fullmatch(_folded(name)) is not None


def mentions_esophagus(name: str) -> bool:
    """Looser than `is_esophagus`, for a structure that the user chose, such as `Esophagus_DrX`."""
    words = re.findall(r"[^\W\d_]+", _folded(name))
    return any(map(is_esophagus, words)) and not _DERIVED.search(_folded(name))


def names_another_structure(name: str) -> bool:
    """Whether a name says that it is no esophagus, as `Heart` does and `mask` does not."""
    other = _DERIVED.search(_folded(name)) or _OTHER_ORGAN.search(_folded(name))
    return other is not None and not mentions_esophagus(name)


def as_partial(name: str) -> str:
    """TG-263's name for part of a structure; the mark goes before any ^ qualifier."""
    organ, caret, qualifier = name.partition("^")
    return organ.rstrip(PARTIAL_MARK) + PARTIAL_MARK + caret + qualifier


def roi_type(name: str) -> str:
    """DICOM's RT ROI Interpreted Type, as far as a name tells it."""
    if target := re.match(r"[cgp]tv", _folded(name)):
        return target.group().upper()
    return "EXTERNAL" if _folded(name) in ("body", "external") else "ORGAN"


def is_esophagus_code(code: object) -> bool:
    return code in (FMA_CODE, SNOMED_CODE, "T-56000")  # the last is SNOMED's former one


def is_marked_partial(name: str) -> bool:
    return name.partition("^")[0].rstrip().endswith(PARTIAL_MARK)


def is_marked_automatic(name: str) -> bool:
    return _folded(name).endswith(("^ai", "_ai", " ai"))


def find_structure(names: Sequence[str], wanted: str | None) -> int:
    """Index of `wanted` among `names`; without it, of the esophagus.

    An exact name wins, then one that differs in case or accents, then any name of the esophagus.
    """
    matches = []
    if wanted is not None:
        matches = [i for i, name in enumerate(names) if name == wanted] or [
            i for i, name in enumerate(names) if _folded(name) == _folded(wanted)
        ]
    if not matches and (wanted is None or is_esophagus(wanted)):
        matches = [i for i, name in enumerate(names) if is_esophagus(name)]
    if not matches:
        missing = "esophagus" if wanted is None else f"structure named {wanted!r}"
        there = ", ".join(map(repr, names)) or "none"
        raise UnknownStructureError(f"no {missing}; the structures are: {there}")
    if len(matches) > 1:
        rivals = ", ".join(repr(names[i]) for i in matches)
        raise InputError(f"several structures match ({rivals}); choose one with --structure")
    return matches[0]
