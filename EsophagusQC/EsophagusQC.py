"""Slicer module: see where a contour is jagged or incomplete, and repair it."""

import sys
from pathlib import Path

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

# In a checkout the library lies beside this module's folder; once installed, inside it.
if (Path(__file__).parents[1] / "esophagus_suite").is_dir():
    sys.path.insert(0, str(Path(__file__).parents[1]))

from esophagus_suite.contour import Contour
from esophagus_suite.flags import Kind
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.reports.summaries import DISCLAIMER
from esophagus_suite.slicer_bridge import nodes
from EsophagusQCLib.Logic import EsophagusQCLogic
from EsophagusQCLib.MapLayout import registerLayout
from EsophagusQCLib.Widget import EsophagusQCWidget

__all__ = ["EsophagusQC", "EsophagusQCLogic", "EsophagusQCTest", "EsophagusQCWidget"]


class EsophagusQC(ScriptedLoadableModule):
    def __init__(self, parent: slicer.qSlicerScriptedLoadableModule) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = "Esophagus QC"
        parent.categories = ["Radiotherapy"]
        parent.dependencies = ["EsophagusAutoSeg"]
        parent.contributors = ["EsophagusSuite developers"]
        parent.helpText = (
            "Choose a segment to see its roughness maps and, for an esophagus, its flags. Click a "
            "map or a flag to go to that slice. Repair writes a new segment. " + DISCLAIMER
        )
        parent.acknowledgementText = (
            "Edge roughness follows Yan et al. The expert ranges are of contours from the Lung CT "
            "Segmentation Challenge 2017 (Yang et al., The Cancer Imaging Archive, CC BY 3.0)."
        )
        # A saved scene names its layout by number, so it must exist before any scene is loaded.
        slicer.app.connect("startupCompleted()", registerLayout)


class EsophagusQCTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_findsAndFillsAGap(self) -> None:
        grid = Grid(size=(40, 40, 70), spacing=(1.0, 1.0, 3.0), origin=(0.0, 0.0, 0.0))
        _, y, x = np.indices(grid.shape)
        tube = np.hypot(x - 20, y - 20) < 7
        broken = tube.copy()
        broken[30] = False
        logic = EsophagusQCLogic()
        logic.setSegment(
            nodes.add_segment(nodes.add_segmentation("Tube", None), Contour(grid.image(broken)))
        )

        before = logic.assess()
        self.assertEqual([(flag.kind, flag.z_mm) for flag in before.flags], [(Kind.GAP, 90)])
        logic.repair(before, before.flags)
        after = logic.assess()
        self.assertEqual(after.flags, ())
        self.assertAlmostEqual(after.volume_cc, tube.sum() * 3 / 1000, places=2)
