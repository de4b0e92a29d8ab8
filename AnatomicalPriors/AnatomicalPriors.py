"""Slicer module: attach and encode anatomical priors, show body regions, check for bias."""

import sys
from pathlib import Path

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

# In a checkout the library lies beside this module's folder; once installed, inside it.
if (Path(__file__).parents[1] / "esophagus_suite").is_dir():
    sys.path.insert(0, str(Path(__file__).parents[1]))

from AnatomicalPriorsLib.Logic import AnatomicalPriorsLogic
from AnatomicalPriorsLib.Widget import AnatomicalPriorsWidget
from esophagus_suite.contour import Contour
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.reports.summaries import DISCLAIMER
from esophagus_suite.slicer_bridge import nodes

__all__ = [
    "AnatomicalPriors",
    "AnatomicalPriorsLogic",
    "AnatomicalPriorsTest",
    "AnatomicalPriorsWidget",
]


class AnatomicalPriors(ScriptedLoadableModule):
    def __init__(self, parent: slicer.qSlicerScriptedLoadableModule) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = "Anatomical Priors"
        parent.categories = ["Radiotherapy"]
        parent.dependencies = ["EsophagusAutoSeg"]
        parent.contributors = ["EsophagusSuite developers"]
        parent.helpText = (
            "Attach other structures to a CT as a model's priors, see them as the model will, and "
            "cut the body into four regions. Fairness compares a table of Dice scores between the "
            "sexes, or any other groups. Priors can move such a gap; they do not remove it. "
            + DISCLAIMER
        )
        parent.acknowledgementText = (
            "Encodings, regions and gaps follow Brioso et al. TotalSegmentator is by Wasserthal "
            "et al., and is installed separately."
        )


class AnatomicalPriorsTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_encodesPriorsAndCutsRegions(self) -> None:
        grid = Grid(size=(20, 20, 60), spacing=(2.0, 2.0, 10.0), origin=(0.0, 0.0, 5.0))
        volume = nodes.add_ct(grid.image(np.zeros(grid.shape, np.int16)), "Phantom")
        node = nodes.add_segmentation("Organs", volume)
        for name, start in {"VB_T01": 50, "Magen": 30, "Liver_PRV": 20, "vertebrae_L4": 10}.items():
            voxels = np.zeros(grid.shape, bool)
            voxels[start : start + 3, 5:9, 5:9] = True
            nodes.add_segment(node, Contour(grid.image(voxels), name))
        logic = AnatomicalPriorsLogic()
        logic.setVolume(volume)
        logic.attach(node)
        logic.setChoice("mi")

        self.assertEqual(logic.priors().found, ("Stomach",))
        (channel,) = logic.channels()
        self.assertEqual(channel[6, 6, 31], logic.encoding().values["Stomach"])
        self.assertEqual(channel[6, 6, 21], 0)
        self.assertEqual(logic.addRegions()["Thorax"], "z 330 to 500 mm")
        regions = slicer.util.getNode("Phantom regions").GetSegmentation()
        self.assertEqual(regions.GetNumberOfSegments(), 4)
