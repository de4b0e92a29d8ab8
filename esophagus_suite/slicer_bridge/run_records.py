"""What a model said of its result, kept on the segmentation node and so saved with the scene."""

import json
from dataclasses import asdict, dataclass, field

import numpy as np
import slicer

from esophagus_suite.flags import Flag
from esophagus_suite.models.doubts import doubts
from esophagus_suite.models.pipeline import Segmentation
from esophagus_suite.reports.summaries import model_line

_ATTRIBUTE = "EsophagusSuite.Run"


@dataclass(frozen=True)
class RunRecord:
    """Saved scenes hold these fields by name."""

    model: str = ""
    notes: list[str] = field(default_factory=list)
    centreline_mm: list[list[float]] = field(default_factory=list)
    confidence: list[float] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, result: Segmentation) -> "RunRecord":
        centreline_mm, confidence = result.centreline_mm.round(2), result.confidence.round(4)
        return cls(
            model_line(result),
            list(result.contour.notes),
            centreline_mm.tolist(),
            confidence.tolist(),
            list(result.ends),
        )

    @classmethod
    def read(cls, node: slicer.vtkMRMLSegmentationNode) -> "RunRecord":
        """Empty for a segmentation that no model made."""
        return cls(**json.loads(node.GetAttribute(_ATTRIBUTE) or "{}"))

    def write(self, node: slicer.vtkMRMLSegmentationNode) -> None:
        node.SetAttribute(_ATTRIBUTE, json.dumps(asdict(self)))

    @property
    def flags(self) -> list[Flag]:
        return doubts(np.array(self.centreline_mm), np.array(self.confidence), self.ends)
