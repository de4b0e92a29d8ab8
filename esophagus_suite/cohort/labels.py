"""What reports and logs call cases and observers, whose names appear only on request."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from esophagus_suite.files.case_table import observer_key
from esophagus_suite.files.cohorts import Case

_WORD = re.compile(r"[^\W\d_]{2,}|[^\W\d_a-zA-Z]")
_TELLING = re.compile(
    r"(\d\D*){5}"  # a record number
    r"|\d+[-._ ]\d+[-._ ]\d+"  # a date of birth
    r"|(?<![a-z])[a-z][\W_]+[a-z](?![a-z])",  # initials
    re.IGNORECASE,
)
_HARMLESS = {"case", "patient", "pt", "pat", "plan", "scan", "ct", "rt", "anon", "test", "zip"}
_FEWEST_SHARING = 5


def case_labels(cases: Sequence[Case], *, names: bool = False) -> list[str]:
    """A folder's name where it cannot be a person's, as `case_07`; otherwise the case's number."""
    words = [set(_WORD.findall(case.name.casefold())) for case in cases]
    sharing = Counter(
        word
        for word, _ in {(w, c.patient) for c, own in zip(cases, words, strict=True) for w in own}
    )
    most = max(len({case.patient for case in cases}) * 0.8, _FEWEST_SHARING)
    common = _HARMLESS | {word for word, patients in sharing.items() if patients >= most}
    return [
        case.name
        if names or (own <= common and not _TELLING.search(case.name))
        else f"No. {number}"
        for number, (case, own) in enumerate(zip(cases, words, strict=True), 1)
    ]


def observer_labels(cases: Sequence[Case], *, names: bool = False) -> list[str]:
    """Numbered as they first appear, which unlike the alphabet gives no one away."""
    keys = [observer_key(case.observer) for case in cases]  # two cohorts may spell one differently
    known = {key: case.observer for key, case in zip(keys, cases, strict=True) if key}
    digits = len(str(len(known)))
    codes = {
        key: name if names else f"Observer {number:0{digits}}"
        for number, (key, name) in enumerate(known.items(), 1)
    }
    return [codes.get(key, "") for key in keys]


def without_paths(message: str, case: Case) -> str:
    """A message about a case with its paths cut out, since files are named after patients too."""
    paths = {path for file in (case.folder, *case.files()) for path in (file, file.parent)}
    message = message.replace(repr(str(case.folder))[1:-1], str(case.folder))  # as OSError quotes
    for path in sorted(paths, key=lambda each: -len(str(each))):
        if str(path) in message and path != Path(path.anchor):
            kind = "the case" if path == case.folder else "a folder" if path.is_dir() else "a file"
            inside = rf"{re.escape(str(path))}[\\/].+?(?= (is|has|holds|belongs|cannot|lies)\b|$)"
            message = re.sub(inside, "a file", message).replace(str(path), kind)
    return message
