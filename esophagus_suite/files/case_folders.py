"""Which files of a folder tree belong together as one scan with its contours."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from os.path import commonpath
from pathlib import Path

from esophagus_suite.files.survey import ContourFile, CtSeries, Patient, Survey, survey
from esophagus_suite.progress import Progress, silent


@dataclass(frozen=True)
class Export:
    folder: Path  # or a zip
    series: CtSeries | None = None
    contour_files: tuple[ContourFile, ...] = ()  # the approved first, then the latest
    problem: str = ""
    has_images: bool = False  # an image `ct`, or a folder `structures`
    shares_folder: bool = False  # with other scans, as in one flat export of many patients
    innermost: Path | None = field(default=None, compare=False)  # below `folder`'s lone subfolders

    @property
    def patient(self) -> Patient:
        source = self.series or next(iter(self.contour_files), None)
        return source.patient if source else Patient()


def find_exports(root: Path, progress: Progress = silent) -> list[Export]:
    found = survey(root, progress)
    exports = _image_exports(found)
    exports += _contoured_exports(found, root)
    exports += _bare_scans(found, exports)
    exports = _with_problems(_widened(exports, root), found, root)
    return sorted(exports, key=lambda export: (export.folder, export.patient.id))


def _up_to(path: Path, root: Path) -> list[Path]:
    """`path` and the folders above it, as far as `root`."""
    return [path, *path.parents[: len(path.parts) - len(root.parts)]]


def _ranked(files: list[ContourFile]) -> tuple[ContourFile, ...]:
    distinct = {file.uid or str(file.path): file for file in files}
    return tuple(sorted(distinct.values(), key=lambda file: file.precedence, reverse=True))


def _image_exports(found: Survey) -> list[Export]:
    """All that lies in a folder with `ct` or `structures` is that case's; it leaves `found`."""
    owned: dict[Path, Survey] = {folder: Survey() for folder in found.image_cases}
    rest = Survey()

    def owner(path: Path) -> Survey:
        return next((owned[folder] for folder in (path, *path.parents) if folder in owned), rest)

    for series in found.series:
        owner(series.folder).series.append(series)
    for file in found.contour_files:
        owner(file.path).contour_files.append(file)
    found.series, found.contour_files = rest.series, rest.contour_files
    return [
        Export(
            folder,
            own.series[0] if len(own.series) == 1 else None,
            _ranked(own.contour_files),
            has_images=True,
        )
        for folder, own in owned.items()
    ]


def _contoured_exports(found: Survey, root: Path) -> list[Export]:
    """Each structure set goes with the nearest copy of the series that it was drawn on."""
    below: dict[tuple[Path, str], list[CtSeries]] = defaultdict(list)
    for each in found.series:
        for folder in _up_to(each.folder, root):
            for key in {each.uid, each.frame} - {""}:
                below[folder, key].append(each)

    def scan_of(file: ContourFile) -> CtSeries | None:
        for keys in (sorted(file.drawn_on), [file.frame]):
            for folder in _up_to(file.folder, root):
                matches = [series for key in keys for series in below.get((folder, key), [])]
                if len({series.uid for series in matches}) == 1:
                    return min(matches, key=lambda series: len(series.folder.parts))
        return None

    groups = defaultdict(list)
    for file in found.contour_files:
        series, folders = scan_of(file), _up_to(file.folder, root)
        # Two folders of the cohort are two cases, even where they share a CT.
        apart = folders[-2:][0] if series else (folders[0], file.frame)
        groups[series, apart].append(file)
    exports = []
    for (series, _), files in groups.items():
        folder = Path(commonpath([file.folder for file in files]))
        if series and (
            (both := Path(commonpath([folder, series.folder]))) != root or len(groups) == 1
        ):
            folder = both
        exports.append(Export(folder, series, _ranked(files)))
    return exports


def _bare_scans(found: Survey, contoured: list[Export]) -> list[Export]:
    """Series without contours, except a case's other series: its scouts, 4D phases, cone beams."""
    used = {export.series for export in contoured}
    patients = {(export.folder, export.patient.id) for export in contoured}
    spare = defaultdict(list)
    for series in found.series:
        places = {(folder, series.patient.id) for folder in (series.folder, *series.folder.parents)}
        if series not in used and patients.isdisjoint(places):
            spare[series.folder, series.patient].append(series)
    # Of a folder's several series, reading the CT chooses one or says why it cannot.
    return [Export(folder, _together(each)) for (folder, _), each in spare.items()]


def _together(series: list[CtSeries]) -> CtSeries:
    slices = dict.fromkeys(path for each in series for path in each.slices)
    return replace(series[0], slices=tuple(slices))


def _widened(exports: list[Export], root: Path) -> list[Export]:
    """A case's folder is the outermost that holds no other case: the patient's, not a series'."""
    cases_in = Counter(folder for export in exports for folder in _up_to(export.folder, root))
    widened = []
    for export in exports:
        folders = [each for each in _up_to(export.folder, root)[:-1] if cases_in[each] == 1]
        folder = folders[-1] if folders else export.folder
        shared = cases_in[folder] > 1
        widened.append(
            replace(export, folder=folder, innermost=export.folder, shares_folder=shared)
        )
    return widened


def _with_problems(exports: list[Export], found: Survey, root: Path) -> list[Export]:
    """A damaged file fails its case, since it may be the approved set; no folder goes unlisted."""
    folders = {export.folder for export in exports}
    problems: dict[Path, str] = {}
    for path, problem in found.unreadable.items():
        above = _up_to(path, root)
        alone = path if len(above) <= 2 or path.is_dir() else path.parent
        problems.setdefault(next((each for each in above if each in folders), alone), problem)
    exports = [*exports, *(Export(folder) for folder in problems if folder not in folders)]
    if root not in folders:
        places = [export.folder for export in exports] + [each.folder for each in found.series]
        occupied = {folder for place in places for folder in _up_to(place, root)}
        for folder in set(found.top_folders) - occupied:
            exports.append(Export(folder))
            problems[folder] = (
                f"{folder} holds no CT and no contour, as DICOM or as `ct` and `structures`"
            )
    return [replace(export, problem=problems.get(export.folder, "")) for export in exports]
