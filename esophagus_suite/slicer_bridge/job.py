"""The work that the modules do in the background. No job changes the scene."""

from collections.abc import Callable
from pathlib import Path

import slicer

from esophagus_suite.errors import InputError
from esophagus_suite.files.scans import check_hounsfield_units
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.models.pipeline import Segmentation
from esophagus_suite.priors.priors import Priors
from esophagus_suite.slicer_bridge import nodes, worker
from esophagus_suite.slicer_bridge.process import Process


class CommandJob(Process[worker.CommandResult]):
    """Runs a command, as in `CommandJob("audit", cohort, "-o", folder)`."""

    def __init__(self, *arguments: str | Path) -> None:
        super().__init__(worker.run_command, list(map(str, arguments)))


class VolumeJob[Result](Process[Result]):
    """Work on a CT, whose result holds only while the volume stays as it was."""

    def __init__(
        self,
        volume: slicer.vtkMRMLScalarVolumeNode,
        work: Callable[..., Result],
        *arguments: object,
    ) -> None:
        image = nodes.image_of(volume)
        check_hounsfield_units(image, f"the volume {volume.GetName()!r}")
        self.volume, self._grid = volume, Grid.of(image)
        super().__init__(work, image, *arguments)

    def result(self) -> Result:
        result = super().result()
        if not (nodes.is_in_scene(self.volume) and nodes.grid_of(self.volume).matches(self._grid)):
            raise InputError("the volume was removed or changed while the model ran")
        return result


class Job(VolumeJob[Segmentation]):
    """Segments one volume."""

    def __init__(
        self,
        volume: slicer.vtkMRMLScalarVolumeNode,
        model: str,
        device: str,
        priors: Priors | None = None,
        margin_mm: float | None = None,
    ) -> None:
        self.model, self.priors = model, priors
        super().__init__(volume, worker.segment, model, device, priors, margin_mm)
