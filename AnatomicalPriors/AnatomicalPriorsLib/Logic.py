"""Priors in the scene: where they come from, their channels, and the body regions. No Qt."""

from colorsys import hsv_to_rgb
from pathlib import Path

import SimpleITK as sitk
import slicer

from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import mask_on
from esophagus_suite.models.card import bundled_models, model_folder, read_card
from esophagus_suite.priors.encoding import BASE, ENCODINGS, Encoding
from esophagus_suite.priors.priors import Priors
from esophagus_suite.priors.reading import read_priors
from esophagus_suite.priors.regions import LANDMARKS, region_rows, regions_of_scan
from esophagus_suite.priors.structures import value_table
from esophagus_suite.priors.writing import channel_images
from esophagus_suite.slicer_bridge import dicom_volumes, nodes, prior_nodes, worker
from esophagus_suite.slicer_bridge.job import VolumeJob

OWN_MODEL = "A model's folder…"


def _encodingOf(model: str) -> Encoding:
    return read_card(model_folder(model)).prior_encoding


class AnatomicalPriorsLogic:
    def getParameterNode(self) -> slicer.vtkMRMLScriptedModuleNode:
        return nodes.parameter_node("AnatomicalPriors")

    @property
    def volume(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        return self.getParameterNode().GetNodeReference("Volume")

    @property
    def _ct(self) -> slicer.vtkMRMLScalarVolumeNode:
        if self.volume is None:
            raise InputError("choose a volume first")
        return self.volume

    def setVolume(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        if volume is not self.volume:
            parameters = self.getParameterNode()
            parameters.SetNodeReferenceID("Regions", None)
            parameters.SetNodeReferenceID("Volume", volume.GetID() if volume else None)

    @staticmethod
    def choices() -> list[str]:
        """What can say which priors are wanted: a model, or an encoding for one to be trained."""
        models = [name for name in bundled_models() if _encodingOf(name).values]
        return [*models, "mi", *(name for name in ENCODINGS if name not in (BASE, "mi")), OWN_MODEL]

    @property
    def choice(self) -> tuple[str, str, str]:
        """As `setChoice` took it."""
        choice, folder, ownSet = map(
            self.getParameterNode().GetParameter, ("Choice", "ModelFolder", "OwnSet")
        )
        return choice or self.choices()[0], folder, ownSet

    def setChoice(self, choice: str, modelFolder: str = "", ownSet: str = "") -> None:
        for key, value in {"Choice": choice, "ModelFolder": modelFolder, "OwnSet": ownSet}.items():
            self.getParameterNode().SetParameter(key, value)

    @property
    def model(self) -> str:
        """Empty where an encoding is chosen."""
        choice, folder, _ = self.choice
        return "" if choice in ENCODINGS else folder if choice == OWN_MODEL else choice

    def encoding(self) -> Encoding:
        choice, _, ownSet = self.choice
        if choice in ENCODINGS:
            own = ownSet.strip() if choice != "mi-ts" else ""
            return Encoding(choice, value_table(choice, own or None))
        if not self.model:
            raise InputError("choose the model's folder first")
        if not (encoding := _encodingOf(self.model)).values:
            raise InputError("this model takes no priors")
        return encoding

    @property
    def attached(self) -> slicer.vtkMRMLSegmentationNode | None:
        return prior_nodes.attached_to(self.volume) if self.volume else None

    def attach(self, node: slicer.vtkMRMLSegmentationNode | None) -> None:
        prior_nodes.attach_to(self._ct, node)

    @property
    def absent(self) -> set[str]:
        return prior_nodes.declared_absent(self._ct)

    def declare(self, name: str, absent: bool) -> None:
        names = self.absent | {name} if absent else self.absent - {name}
        prior_nodes.declare_absent(self._ct, names)

    def priors(self) -> Priors:
        return prior_nodes.priors_of(self._ct, self.encoding().values)

    def channels(self) -> list[sitk.Image]:
        return channel_images(self.priors(), self.encoding(), nodes.image_of(self._ct))

    def load(self, source: Path, labels: str | None = None) -> Priors:
        """Bring the wanted structures and the landmarks into the scene, and attach them."""
        ct = dicom_volumes.scan_with_origin(self._ct)
        return self._add(read_priors(source, ct, self._wanted(True), labels=labels))

    def startTotalSegmentator(self, fast: bool, landmarks: bool) -> VolumeJob[Priors]:
        return VolumeJob(self._ct, worker.find_priors, self._wanted(landmarks), fast)

    def finishTotalSegmentator(self, job: VolumeJob[Priors]) -> Priors:
        priors = job.result()
        self.setVolume(job.volume)
        return self._add(priors, madeBy="TotalSegmentator")

    def _wanted(self, landmarks: bool) -> list[str]:
        return [*self.encoding().values, *(LANDMARKS if landmarks else ())]

    def _add(self, priors: Priors, madeBy: str = "") -> Priors:
        pieces = {piece.name: piece for held in priors.pieces.values() for piece in held}
        if not pieces:
            raise InputError(f"found none of: {', '.join(self.encoding().values)}")
        grid = nodes.grid_of(self._ct)
        node = nodes.add_segmentation(f"{self._ct.GetName()} priors", self._ct)
        node.GetDisplayNode().SetVisibility2DFill(False)  # or it would cover the preview
        for index, (name, piece) in enumerate(pieces.items()):
            colour = tuple(round(255 * part) for part in hsv_to_rgb(0.38 * index % 1, 0.6, 1))
            mask = grid.image(mask_on(piece.mask, grid))
            nodes.add_segment(node, Contour(mask, name, bool(madeBy), madeBy, colour=colour))
        self.attach(node)
        return priors

    @property
    def regionsNode(self) -> slicer.vtkMRMLSegmentationNode | None:
        return self.getParameterNode().GetNodeReference("Regions")

    def addRegions(self) -> dict[str, str]:
        """Show the regions as a new segmentation, and describe them."""
        landmarks, grid = prior_nodes.priors_of(self._ct, LANDMARKS), nodes.grid_of(self._ct)
        regions = regions_of_scan(landmarks, grid)
        if self.regionsNode:
            self.regionsNode.SetDisplayVisibility(False)
        node = nodes.add_segmentation(f"{self._ct.GetName()} regions", self._ct)
        node.GetDisplayNode().SetOpacity2DFill(0.15)
        for each in regions:
            nodes.add_segment(
                node, Contour(grid.image(each.mask(grid)), each.title, colour=each.colour)
            )
        self.getParameterNode().SetNodeReferenceID("Regions", node.GetID())
        return region_rows(regions, landmarks)
