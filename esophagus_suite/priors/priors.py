"""One patient's priors: the wanted structures that a source holds, and those it lacks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from esophagus_suite import anatomy
from esophagus_suite.errors import InputError, UnknownStructureError
from esophagus_suite.geometry.grid import Grid, box_slices, cropped, is_empty, mask_on, overlap
from esophagus_suite.priors.names import Organ, organ_named

_BONES = ("clavicula", "femur", "hip", "humerus", "mandible", "scapula")
_SOLID = ("brainstem", "heart", "kidney", "liver", "parotid", "spinalcord", "spleen")
_LOWEST_HU = dict.fromkeys(_BONES, 100) | dict.fromkeys(_SOLID, -500)
_FITTING_SHARE = 0.3  # of voxels above that; the bones of the public scans have twice as many


@dataclass(frozen=True)
class Candidate:
    """A structure of a source. It is read only if it is wanted."""

    name: str
    read: Callable[[], sitk.Image]


@dataclass(frozen=True)
class Piece:
    name: str  # as the source spells it
    mask: sitk.Image  # cropped, on the source's own lattice

    def on(self, grid: Grid) -> tuple[tuple[slice, ...], NDArray[np.bool_]]:
        """The box of `grid` that it may reach, and its voxels there."""
        reach = 1 + int(max(self.mask.GetSpacing()) / min(grid.spacing))
        start, stop = overlap(grid, Grid.of(self.mask), reach)
        return box_slices(start, stop), mask_on(self.mask, grid.part(start, stop))


@dataclass(frozen=True)
class Priors:
    """A structure with a part lacking, as one of two kidneys, has pieces yet counts as missing."""

    pieces: Mapping[str, tuple[Piece, ...]] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()  # by the user's word, and so not missing
    notes: tuple[str, ...] = ()

    @property
    def found(self) -> tuple[str, ...]:
        return tuple(name for name in self.pieces if name not in self.missing)

    def rows(self, wanted: Iterable[str]) -> dict[str, str]:
        """For each structure, the source's names for it, or why there are none."""
        states = {name: " + ".join(each.name for each in self.pieces[name]) for name in self.found}
        states |= dict.fromkeys(self.absent, "declared absent")
        return {name: states.get(name, "missing") for name in wanted}

    def value_map(self, grid: Grid, values: Mapping[str, int]) -> NDArray[np.uint8]:
        """Each structure's value inside it, and the highest where several overlap."""
        voxels = np.zeros(grid.shape, np.uint8)
        for name in sorted(values, key=values.__getitem__):
            for piece in self.pieces.get(name, ()):
                box, inside = piece.on(grid)
                voxels[box][inside] = values[name]
        return voxels


def attach(
    sources: Iterable[Sequence[Candidate]],
    ct: sitk.Image | None,
    wanted: Iterable[str],
    absent: Iterable[str] = (),
) -> Priors:
    """Take each wanted structure from the first source that holds the whole of it."""
    organs = {name: organ_named(name) for name in wanted}
    excused = _excused(absent, organs)
    pieces: dict[str, tuple[Piece, ...]] = dict.fromkeys(organs, ())
    lacking = {name: organ.members for name, organ in organs.items()}
    notes = []
    for candidates in sources:
        search = _Search(candidates, ct)
        for name in [name for name in organs if lacking[name]]:
            held, rest = search.collect(organs[name], name)
            if len(rest) < len(lacking[name]):
                pieces[name], lacking[name] = tuple(held), rest
        notes += search.check_fit()
        if not any(lacking.values()):
            break

    missing = tuple(name for name in organs if lacking[name] - excused)
    for name, organ in organs.items():
        if pieces[name] and name in missing:
            notes.append(f"{name}: only {', '.join(each.name for each in pieces[name])} was found.")
        if excused & organ.members and not excused & lacking[name]:
            notes.append(f"{name}: the source holds what was declared absent, and it is used.")
    return Priors(
        {name: held for name, held in pieces.items() if held},
        missing,
        tuple(name for name in organs if not pieces[name] and name not in missing),
        tuple(dict.fromkeys(notes)),
    )


def _excused(absent: Iterable[str], organs: Mapping[str, Organ]) -> set[Organ]:
    known = {each for organ in organs.values() for each in (organ, *organ.sides)}
    declared = {name: organ_named(name) for name in absent}
    if unknown := [name for name, organ in declared.items() if organ not in known]:
        raise InputError(
            f"{', '.join(unknown)} cannot be declared absent; "
            f"the priors are: {', '.join(organs) or 'none'}"
        )
    return {each for organ in declared.values() for each in organ.members}


class _Search:
    """Finds organs in one source."""

    def __init__(self, candidates: Sequence[Candidate], ct: sitk.Image | None) -> None:
        self._ct = ct
        self._candidates = defaultdict(list)
        for candidate in candidates:
            self._candidates[organ_named(candidate.name)].append(candidate)
        self._overlapping: list[bool] = []
        self._resampled = False
        self._fitting: dict[int, list[NDArray[np.bool_]]] = defaultdict(list)

    def collect(self, organ: Organ, spelling: str = "") -> tuple[list[Piece], set[Organ]]:
        """The organ's pieces, and what is lacking: itself, or a side of it."""
        if whole := self._whole(organ, spelling):
            return [whole], set()
        if organ.sides:
            (left, no_left), (right, no_right) = map(self.collect, organ.sides)
            return left + right, no_left | no_right
        # Any part will do, since a scan may end between two lobes or chambers.
        pieces = [piece for part in organ.parts if (piece := self._whole(part, ""))]
        return pieces, set() if pieces else {organ}

    def check_fit(self) -> list[str]:
        """Refuse another scan's structures, which its coordinates alone may not give away."""
        if self._overlapping and not any(self._overlapping):
            raise InputError("the priors do not overlap the CT; they belong to another scan")
        if any(np.concatenate(each).mean() < _FITTING_SHARE for each in self._fitting.values()):
            raise InputError(
                "the priors do not fit the CT: their bones lie in soft tissue, or organs in air"
            )
        note = "The priors were made on another grid; check that they belong to this CT."
        return [note] * self._resampled

    def _whole(self, organ: Organ, spelling: str) -> Piece | None:
        """Of rival names a person's work wins over a model's, and then the wanted spelling."""
        ranked = defaultdict(list)
        for each in self._candidates[organ]:
            respelt = each.name.casefold() != spelling.casefold()
            ranked[anatomy.is_marked_automatic(each.name), respelt].append(each)
        for rank in sorted(ranked):
            pieces = [piece for each in ranked[rank] if (piece := self._read(each, organ))]
            if len(pieces) > 1:
                rivals = ", ".join(sorted(repr(piece.name) for piece in pieces))
                raise InputError(f"several structures name one organ ({rivals}); keep one of them")
            if pieces:
                return pieces[0]
        return None

    def _read(self, candidate: Candidate, organ: Organ) -> Piece | None:
        try:
            mask = candidate.read()
        except UnknownStructureError:  # named, but never drawn
            return None
        if is_empty(mask):
            return None
        own_grid, voxels = cropped(mask)
        piece = Piece(candidate.name, own_grid.image(voxels))
        if self._ct is None:
            return piece
        box, inside = piece.on(Grid.of(self._ct))
        self._overlapping.append(bool(inside.any()))
        if inside.any() and not Grid.of(self._ct).shares_lattice(own_grid):
            self._resampled = True
            if lowest := _LOWEST_HU.get(organ.kind):
                hounsfield = sitk.GetArrayViewFromImage(self._ct)[box][inside]
                self._fitting[lowest].append(hounsfield > lowest)
        return piece if inside.any() else None
