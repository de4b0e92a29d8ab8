"""Which organ a structure's name means, in the spellings of clinics, TG-263 and TotalSegmentator.

The whole name must be understood, which keeps out Cord_PRV, Parotid_L-PTV, Liver+5mm and z_Heart.
"""

import re
import unicodedata
from typing import NamedTuple

from esophagus_suite import anatomy

LEFT, RIGHT = "left", "right"


def _by_spelling(table: dict[str, str]) -> dict[str, str]:
    return {
        each: meaning for meaning, others in table.items() for each in [meaning, *others.split()]
    }


_SIDES = _by_spelling(
    {
        LEFT: "l lt lft li links gauche izq izquierdo izquierda sx sin sinistro sinistra",
        RIGHT: "r rt rgt re rechts droit droite der derecho derecha dx dex destro destra",
    }
)
_PAIRED = _by_spelling(
    {
        "clavicula": "claviculae clavicle clavicles clavicule",
        "eye": "eyes eyeball eyeballs globe globes eyeglobe auge augen oeil yeux ojo occhio oog",
        "femur": "femurs femora femore",
        "hip": "hips coxal pelvic hipbone",
        "humerus": "humeri humero omero",
        "iliopsoas": "",
        "kidney": "kidneys niere nieren rein reins rinon rinones rene reni nier",
        "lung": "lungs lunge lungen poumon poumons pulmon polmone polmoni",
        "parotid": "parotids parotis parotide parotides parotida parotidas parotidi",
        "scapula": "scapulae scapulas scapola omoplate",
        "submandibular": "submand submands submandibulars smg",
    }
)
_ORGANS = _PAIRED | _by_spelling(
    {
        "bladder": "urinarybladder blase harnblase vessie vejiga vescica blaas",
        "brainstem": "bstem hirnstamm tronccerebral troncoencefalico troncoencefalo hersenstam",
        "heart": "herz coeur corazon cuore hart",
        "larynx": "laringe kehlkopf",
        "liver": "leber foie higado fegato lever",
        "mandible": "mandibula mandibule mandibola unterkiefer",
        "pancreas": "pankreas",
        "sacrum": "sacro kreuzbein",
        "spinalcord": "cord scord myelon myelum ruckenmark rueckenmark moelle moelleepiniere "
        "medullaspinalis medulaespinal midollo midollospinale ruggenmerg",
        "spleen": "milz rate bazo milza milt",
        "stomach": "magen estomac estomago stomaco maag",
    }
)
_FILLERS = {"oar", "bone", "bones", "gland", "glands", "glnd", "glnds", "musc", "muscle", "muscles"}
_BOTH = {"both", "total", "bilateral", "bilat", "combined", "whole"}
_VERTEBRA = re.compile(r"(?:vb|vertebrae?)([ctls])h?0?(\d+)|([ctls])h?0?(\d+)vertebra")
_MARKS = re.compile(r"~|[\^_ ]ai$", re.IGNORECASE)  # TG-263's for a part, and for a model's work


class Organ(NamedTuple):
    kind: str
    side: str = ""

    @property
    def sides(self) -> tuple["Organ", ...]:
        """The left and the right one, if this is a pair."""
        is_pair = self.kind in _PAIRED.values() and not self.side
        return (Organ(self.kind, LEFT), Organ(self.kind, RIGHT)) if is_pair else ()

    @property
    def members(self) -> set["Organ"]:
        """What a patient can have or lack: each side of a pair, or else the organ."""
        return set(self.sides or [self])

    @property
    def parts(self) -> tuple["Organ", ...]:
        """What TotalSegmentator gives in its place."""
        if self.kind == "lung":
            lobes = ["upper", "lower"] + ["middle"] * (self.side == RIGHT)
            return tuple(Organ(f"lung{lobe}lobe", self.side) for lobe in lobes)
        if self.kind == "heart":  # in v1
            chambers = ("heartatrium", "heartventricle")
            sided = (Organ(chamber, side) for chamber in chambers for side in (LEFT, RIGHT))
            return Organ("heartmyocardium"), *sided
        return ()


def organ_named(name: str) -> Organ:
    """The same for every spelling of an organ. An unknown name matches its own spellings only."""
    if anatomy.is_esophagus(name):
        return Organ("esophagus")
    words = _words(name)
    if vertebra := _VERTEBRA.fullmatch("".join(words)):
        return Organ("vertebra" + "".join(filter(None, vertebra.groups())))
    sides = [word for word in words if word in _SIDES]
    side = _SIDES[sides[0]] if len(sides) == 1 and len(words) > 1 else ""
    words = [word for word in words if not (side and word in _SIDES)]
    bare = "".join(word for word in words if word not in _FILLERS | _BOTH)
    if bare in _ORGANS:
        return Organ(_ORGANS[bare], side)
    if not side:
        for spelling, meaning in _SIDES.items():  # run together, as in LTPAROTID
            for rest in (bare.removeprefix(spelling), bare.removesuffix(spelling)):
                if rest in _PAIRED:
                    return Organ(_PAIRED[rest], meaning)
    return Organ("".join(words), side)


def _words(name: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", _MARKS.sub("", name.strip()).replace("œ", "oe"))
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare).casefold()
    # A leading underscore marks a helper structure in TG-263, and a plus sign a margin.
    return re.findall(r"^_|[^\W_]+|[+*]", spaced)
