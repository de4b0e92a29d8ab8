"""One patient's priors: the wanted structures that a source holds, and those it lacks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from esophagus_suite import anatomy
from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import Grid, box_slices, cropped, is_empty, mask_on, overlap
from esophagus_suite.priors.names import Organ, organ_named


@dataclass(frozen=True)
class Candidate:
    """A structure of a source. It is read only if it is wanted; None means that it is empty."""

    name: str
    read: Callable[[], sitk.Image | None]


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
    pieces: dict[str, tuple[Piece, ...]] = {}
    lacking: dict[str, list[Organ]] = {name: [organ] for name, organ in organs.items()}
    for candidates in sources:
        search = _Search(candidates, Grid.of(ct) if ct is not None else None)
        for name in [name for name in organs if lacking[name]]:
            held, rest = search.collect(organs[name], name)
            if held and (not rest or name not in pieces):
                pieces[name], lacking[name] = tuple(held), rest
        search.check_overlap()
        if not any(lacking.values()):
            break

    missing, declared, notes = [], [], []
    for name, organ in organs.items():
        covered = excused & {organ, *lacking[name]} or (organ.parts and set(organ.parts) <= excused)
        if not lacking[name]:
            if excused & {organ, *organ.parts}:
                notes.append(f"{name}: declared absent, but the source holds it, so it is used.")
        elif covered:
            declared += [] if name in pieces else [name]
        else:
            missing.append(name)
            if name in pieces:
                notes.append(f"{name}: only {', '.join(each.name for each in pieces[name])} found.")
    ordered = {name: pieces[name] for name in organs if name in pieces}
    return Priors(ordered, tuple(missing), tuple(declared), tuple(notes))


def _excused(absent: Iterable[str], organs: Mapping[str, Organ]) -> set[Organ]:
    known = {each for organ in organs.values() for each in (organ, *organ.parts)}
    declared = {name: organ_named(name) for name in absent}
    if unknown := [name for name, organ in declared.items() if organ not in known]:
        raise InputError(
            f"{', '.join(unknown)} cannot be declared absent; "
            f"the priors are: {', '.join(organs) or 'none'}"
        )
    return set(declared.values())


class _Search:
    """Finds organs in one source."""

    def __init__(self, candidates: Sequence[Candidate], grid: Grid | None) -> None:
        self._grid = grid
        self._candidates = defaultdict(list)
        for candidate in candidates:
            self._candidates[organ_named(candidate.name)].append(candidate)
        self._inside = self._outside = 0

    def collect(self, organ: Organ, spelling: str = "") -> tuple[list[Piece], list[Organ]]:
        """The organ's pieces, and the parts of it that are lacking."""
        if whole := self._whole(organ, spelling):
            return [whole], []
        parts = [self.collect(part) for part in organ.parts]
        pieces = [piece for held, _ in parts for piece in held]
        if not pieces:
            return [], [organ]
        # A scan may end between two lobes or chambers; only a whole side can be lacking.
        return pieces, [] if organ.side or organ.kind == "heart" else [
            part for _, rest in parts for part in rest
        ]

    def check_overlap(self) -> None:
        if self._outside and not self._inside:
            raise InputError("the priors do not overlap the CT; they belong to another scan")

    def _whole(self, organ: Organ, spelling: str) -> Piece | None:
        """Of rival names the wanted spelling wins, and then a person's work over a model's."""
        ranked = defaultdict(list)
        for each in self._candidates[organ]:
            rank = (
                each.name.casefold() != spelling.casefold(),
                anatomy.is_marked_automatic(each.name),
            )
            ranked[rank].append(each)
        for rank in sorted(ranked):
            pieces = [piece for each in ranked[rank] if (piece := self._read(each))]
            if len(pieces) > 1:
                rivals = ", ".join(sorted(repr(piece.name) for piece in pieces))
                raise InputError(
                    f"several structures name one organ ({rivals}); rename all but one"
                )
            if pieces:
                return pieces[0]
        return None

    def _read(self, candidate: Candidate) -> Piece | None:
        mask = candidate.read()
        if mask is None or is_empty(mask):
            return None
        box, voxels = cropped(mask)
        piece = Piece(candidate.name, box.image(voxels))
        if self._grid is not None and not piece.on(self._grid)[1].any():
            self._outside += 1
            return None
        self._inside += 1
        return piece
