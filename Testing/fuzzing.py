"""Damages sound files and feeds them to our readers: `python Testing/fuzzing.py MINUTES [SEED]`.

A file is made of parts, such as structures or rows. A reader may refuse a damaged file, but it
must not crash or hang, and a part whose own bytes are intact must not come out changed.
"""

import faulthandler
import random
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from generated import (
    SMALL,
    box,
    noise_ct,
    voxels_of,
    write_dicom_ct,
    write_dose,
    write_structure_set,
)
from pydicom.uid import ImplicitVRLittleEndian

from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError
from esophagus_suite.files.case_table import join_table
from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import Scan, read_ct, read_dose
from esophagus_suite.metrics.dose import dose_figures
from esophagus_suite.models.card import BUNDLED, CARD, read_card
from esophagus_suite.priors.reading import read_priors

MEMORY_CAP_GB = 4
HANG_SECONDS = 300
WORDS = rb"""-1 0 1 2 1e9 1e999 nan NaN -Infinity 99999999999 null true [] {} "" " ' \ , ; : < >"""
ODD_BYTES = [*WORDS.split(), b"", b"\n", b"\0", b"\xff" * 4, b"\xfe\xff\x00\xe0", b"\xc3"]


@dataclass
class Target:
    path: Path
    read: Callable[[Path, str], object]  # one part
    parts: dict[str, bytes]  # each with a pattern for the bytes that are its own
    addressed: bool = False  # its voxels are found by their offset, so any shift touches all

    def __post_init__(self):
        self.sound = self.path.read_bytes()
        self.answers = {part: self.read(self.path, part) for part in self.parts}
        self.spans = {
            part: [match.span() for match in re.finditer(pattern, self.sound)]
            for part, pattern in self.parts.items()
        }
        self.tokens = [match.span() for match in re.finditer(rb'"[^"\n]*"|[\w.-]+', self.sound)]

    def damaged(self, dice):
        """The file with one to three edits, and the parts that they leave intact."""
        data, intact = bytearray(self.sound), set(self.parts)
        edits = [self._edit(dice) for _ in range(dice.choice([1, 1, 1, 2, 3]))]
        limit, shifted = len(data), False
        for start, stop, new in sorted(edits, reverse=True):
            shifted |= len(new) != min(stop, limit) - start
            data[start : min(stop, limit)], limit = new, start
            for part, spans in self.spans.items():
                if any(start <= high and low <= stop for low, high in spans):
                    intact.discard(part)
        return bytes(data), set() if self.addressed and shifted else intact

    def _edit(self, dice):
        start, odd = dice.randrange(len(self.sound)), dice.choice(ODD_BYTES)
        (low, high), other = dice.choice(self.tokens), self.sound[slice(*dice.choice(self.tokens))]
        return dice.choice(
            [
                (start, start + 1, bytes([self.sound[start] ^ 1 << dice.randrange(8)])),
                (start, start + 1, dice.randbytes(1)),
                (start, start + len(odd), odd),
                (start, start + dice.randrange(40), odd),
                (start, len(self.sound), b""),
                (low, high, odd),
                (low, high, other),
                (low, high, odd.ljust(high - low)[: high - low]),  # keeps DICOM's lengths
            ]
        )

    def fault(self, data, intact):
        """What the reader did wrong with this file, if anything."""
        self.path.write_bytes(data)
        for part, answer in self.answers.items():
            try:
                if self.read(self.path, part) != answer and part in intact:
                    return "a wrong answer in silence"
            except InputError:
                continue
            except Exception as error:
                return f"{type(error).__name__}: {str(error)[:50]}"
        return None


def structure_set(folder, *, delimited=False, with_ct=True):
    # Fixed UIDs, so that a seed always edits the same bytes.
    write_dicom_ct(noise_ct(), folder / "CT", SeriesInstanceUID="1.2", FrameOfReferenceUID="1.3")
    scan = read_ct(folder / "CT")
    rois = {
        "Heart": [box(1.1, 9.1, 1.1, 9.1, z) for z in (1, 2, 3)],
        "Esophagus": [box(12.3, 20.3, 2.3, 9.3, z) for z in (2, 3, 4)] + [box(14.3, 16.3, 4, 6, 3)],
    }
    uids = {"SOPInstanceUID": "1.4", "SeriesInstanceUID": "1.5"}
    path = write_structure_set(folder / "rs.dcm", scan, rois, **uids)
    if delimited:  # as most planning systems write them
        data = pydicom.dcmread(path)
        data.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
        for element in data.iterall():
            element.is_undefined_length = element.VR == "SQ"
        data.save_as(path)

    def read(path, name):
        return voxels_of(read_contour(path, scan if with_ct else None, name)).tobytes()

    def points(*first_x):
        return rb"(?:%s)[-\d.\\]{60,} ?" % b"|".join(first_x)

    own = {"Heart": points(rb"-8\.9"), "Esophagus": points(rb"2\.3", rb"4\.3")}
    if not with_ct:  # then every structure's planes tell the slice spacing
        own = dict.fromkeys(own, b"|".join(own.values()))
    return Target(path, read, {name: b"%s|%s" % (name.encode(), own[name]) for name in own})


def _crashes_only(path, read):
    """For files that are nearly all values, where any edit may change the answer."""
    return Target(path, lambda path, _: read(path) and None, {"all": rb"(?s).+"})


def ct_slice(folder):
    path = write_dicom_ct(noise_ct()[:4, :4, :3], folder)[1]
    return _crashes_only(path, lambda _: read_ct(folder))


def segmentation(folder):
    write_dicom_ct(noise_ct()[:8, :8, :3], folder / "CT")
    scan = read_ct(folder / "CT")
    write_contour(Contour(scan.image > 0), folder / "a.seg.dcm", scan)
    return _crashes_only(folder / "a.seg.dcm", lambda path: read_contour(path, scan))


def dose(folder):
    write_dicom_ct(noise_ct()[:4, :4, :3], folder / "CT")
    scan = read_ct(folder / "CT")
    path = write_dose(folder / "rd.dcm", scan, scan.grid, lambda x, y, z: z)
    organ = Contour(scan.image > 0)
    return _crashes_only(path, lambda path: dose_figures(organ, read_dose(path, scan)))


def _labels():
    voxels = np.zeros((2, 3, 4), np.uint8)
    voxels[0, :2], voxels[1, 1:], voxels[1, 0, :2] = 1, 2, 3
    return SMALL.part([0, 0, 0], [4, 3, 2]).image(voxels), {"liver": 1, "spleen": 2, "heart": 3}


def segment_table(folder):
    image, values = _labels()
    for index, (name, value) in enumerate(values.items()):
        for key, text in {"Name": name, "LabelValue": value, "Layer": 0, "Tags": "|"}.items():
            image.SetMetaData(f"Segment{index}_{key}", str(text))
    sitk.WriteImage(image, folder / "labels.seg.nrrd", useCompression=True)

    def read(path, name):
        return voxels_of(read_contour(path, structure=name)).tobytes()

    voxels = rb"sizes.*|type.*|\n\n(?s:.*)"
    own = {name: rb"Segment%d_.*:=.*|%s" % (i, voxels) for i, name in enumerate(values)}
    return Target(folder / "labels.seg.nrrd", read, own)


def label_table(folder):
    """TotalSegmentator's, between a NIfTI file's header and its voxels."""
    (image, values), path = _labels(), folder / "labels.nii"
    sitk.WriteImage(image, path)
    rows = (f'<Label Key="{key}"><![CDATA[{name}]]></Label>\n' for name, key in values.items())
    table = f"<LabelTable>\n{''.join(rows)}</LabelTable>".encode().ljust(184, b"\0")
    plain = path.read_bytes()
    header = plain[:108] + np.float32(352 + 192).tobytes() + plain[112:348] + b"\1\0\0\0"
    path.write_bytes(header + np.int32([192, 0]).tobytes() + table + plain[352:])
    ct = Scan(sitk.Cast(image, sitk.sitkInt16) * 0)

    def read(path, name):
        priors = read_priors(path, ct, [name])
        if priors.missing:
            raise InputError("the user is told that it is missing")
        return priors.value_map(ct.grid, {name: 1}).tobytes()

    geometry = rb"(?s:\A.{352}|.{24}\Z)"
    own = {name: rb'<Label Key="%d".*|%s' % (key, geometry) for name, key in values.items()}
    return Target(path, read, own, addressed=True)


def model_card(folder):
    (folder / CARD).write_bytes((BUNDLED / "esophagus" / CARD).read_bytes())

    def read(path, key):
        card = read_card(path.parent)
        numbers = [
            number
            for stage in card.stages.values()
            for number in (*stage.spacing_zyx_mm, *stage.features, *np.ravel(stage.windows_hu))
        ]
        kinds = card.structure, card.tubular, card.training, card.accuracy, card.description
        if tuple(map(type, kinds)) != (str, bool, dict, dict, str) or not all(np.isfinite(numbers)):
            raise TypeError("a card that the pipeline cannot use was taken")
        return getattr(card, key)

    own = {
        "structure": rb'"structure".*',
        "tubular": rb'"tubular".*',
        "stages": rb'(?s:"stages".*?\n  })',
    }
    return Target(folder / CARD, read, own)


def case_table(folder):
    rows = {"a1": "F,Li", "b2": 'M,"Roy, A"', "c3": "F,Berg", "d4": "M,Li"}
    lines = ["case,sex,observer", *(f"{case},{cells}" for case, cells in rows.items()), ""]
    (folder / "cases.csv").write_bytes("\n".join(lines).encode())

    def read(path, case):
        found, _ = join_table(path, [([name], "") for name in rows])
        return found[list(rows).index(case)]

    own = {case: rb"\Acase.*|\n%s.*" % case.encode() for case in rows}
    return Target(folder / "cases.csv", read, own)


TARGETS = {
    "structure set": structure_set,
    "delimited structure set": lambda folder: structure_set(folder, delimited=True),
    "structure set without its CT": lambda folder: structure_set(folder, with_ct=False),
    "CT slice": ct_slice,
    "segmentation": segmentation,
    "dose": dose,
    "segment table": segment_table,
    "label table": label_table,
    "model card": model_card,
    "case table": case_table,
}


def faults_of(target, seeds):
    """Each kind of fault, with the first seed that shows it and that seed's file."""
    faults = {}
    for seed in seeds:
        data, intact = target.damaged(random.Random(seed))
        if fault := target.fault(data, intact):
            faults.setdefault(fault, (seed, data))
    return faults


def main(minutes, first_seed=0):
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_GB << 30, MEMORY_CAP_GB << 30))
    root = Path(tempfile.mkdtemp(prefix="fuzzing-"))
    print(f"Files are in {root}; after a crash or a hang, the newest is the cause.", flush=True)
    targets = {name: make(Path(tempfile.mkdtemp(dir=root))) for name, make in TARGETS.items()}
    end, found, tried = time.monotonic() + 60 * minutes, Counter(), 0
    for seed, (name, target) in (
        (seed, each) for seed in count(first_seed) for each in targets.items()
    ):
        if time.monotonic() > end:
            break
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        tried += 1
        for fault, (_, data) in faults_of(target, [seed]).items():
            found[name, fault] += 1
            if found[name, fault] <= 3:
                (kept := root / f"{name}-{seed}-{target.path.name}").write_bytes(data)
                print(f"{name}: {fault}: {kept}", flush=True)
    print(f"{tried} files in {time.process_time() / 60:.1f} CPU minutes; faults: {dict(found)}")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]), *map(int, sys.argv[2:])))
