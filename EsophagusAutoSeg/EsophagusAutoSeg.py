"""Slicer module: segment the esophagus or a target volume on a planning CT, and export it."""

import sys
from pathlib import Path

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

# In a checkout the library lies beside this module's folder; once installed, inside it.
if (Path(__file__).parents[1] / "esophagus_suite").is_dir():
    sys.path.insert(0, str(Path(__file__).parents[1]))

from esophagus_suite import anatomy, sample
from esophagus_suite.quality.assessment import assess
from esophagus_suite.reports.summaries import DISCLAIMER
from esophagus_suite.slicer_bridge import nodes, views
from esophagus_suite.slicer_bridge.installer import ensure_packages
from EsophagusAutoSegLib.Logic import EsophagusAutoSegLogic
from EsophagusAutoSegLib.Widget import EsophagusAutoSegWidget

__all__ = [
    "EsophagusAutoSeg",
    "EsophagusAutoSegLogic",
    "EsophagusAutoSegTest",
    "EsophagusAutoSegWidget",
]


class EsophagusAutoSeg(ScriptedLoadableModule):
    def __init__(self, parent: slicer.qSlicerScriptedLoadableModule) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = "Esophagus AutoSeg"
        parent.categories = ["Radiotherapy"]
        parent.dependencies = ["SampleData"]
        parent.contributors = ["EsophagusSuite developers"]
        parent.helpText = (
            "Open a planning CT, press Apply, review the draft of the esophagus, and export it as "
            "a structure set. The esophagus model learnt from very few scans. The model "
            "neck-target drafts a head-and-neck target volume instead. " + DISCLAIMER
        )
        parent.acknowledgementText = (
            "After the method of Yan et al. Trained on public data from The Cancer Imaging Archive "
            f"and OpenKBP, which the model's model.json credits. Sample: {sample.CREDIT}."
        )
        slicer.app.connect("startupCompleted()", self.registerSample)

    def registerSample(self) -> None:
        import SampleData

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="EsophagusSuite",
            sampleName="EsophagusChestCT",
            uris=sample.CT.as_uri(),
            fileNames=sample.CT.name,
            nodeNames="EsophagusChestCT",
            thumbnailFileName=self.resourcePath("Icons/EsophagusChestCT.png"),
            customDownloader=lambda _: views.show_volume(EsophagusAutoSegLogic.loadSample()),
        )


class EsophagusAutoSegTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_segmentsTheSample(self) -> None:
        ensure_packages()
        logic = EsophagusAutoSegLogic()
        volume = logic.loadSample()
        node = logic.process(volume)
        segment = nodes.Segment(node, node.GetSegmentation().GetNthSegmentID(0))
        check = assess(nodes.contour_of(segment, volume))
        self.assertEqual(segment.tag("TerminologyEntry"), anatomy.SLICER_TERMINOLOGY)
        # TotalSegmentator's contour of this scan is 205 mm long and holds 26.2 cc.
        self.assertAlmostEqual(check.length_mm, 205, delta=25)
        self.assertAlmostEqual(check.volume_cc, 26.2, delta=8)
