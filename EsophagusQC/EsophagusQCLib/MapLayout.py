"""A layout with the CT beside the two roughness maps, and clicks on those maps."""

from collections.abc import Callable, Sequence

import slicer
import vtk

from EsophagusQCLib.MapVolumes import MapVolumes

LAYOUT_ID = 7131  # saved scenes hold it
VIEW_NAMES = ("EsophagusCoronalMap", "EsophagusSagittalMap")


def _view(tag: str, orientation: str, label: str, colour: str, group: int) -> str:
    properties = {
        "orientation": orientation,
        "viewlabel": label,
        "viewcolor": colour,
        "viewgroup": group,
    }
    lines = "".join(
        f'<property name="{name}" action="default">{value}</property>'
        for name, value in properties.items()
    )
    return f'<view class="vtkMRMLSliceNode" singletontag="{tag}">{lines}</view>'


# The maps have their own view group, so that jumping to a slice leaves them in place.
_LAYOUT = f"""<layout type="horizontal" split="true">
<item splitSize="500">{_view("Red", "Axial", "R", "#F34A33", 0)}</item>
<item splitSize="250">{_view(VIEW_NAMES[0], "Coronal", "Cor", "#B58BD9", LAYOUT_ID)}</item>
<item splitSize="250">{_view(VIEW_NAMES[1], "Sagittal", "Sag", "#B58BD9", LAYOUT_ID)}</item>
</layout>"""


def registerLayout() -> None:
    if manager := slicer.app.layoutManager():  # there is none without a main window
        layouts = manager.layoutLogic().GetLayoutNode()
        if not layouts.IsLayoutDescription(LAYOUT_ID):
            layouts.AddLayoutDescription(LAYOUT_ID, _LAYOUT)


class MapLayout:
    def __init__(self, onClick: Callable[[Sequence[float]], object]) -> None:
        self._onClick = onClick
        self._observed: dict[vtk.vtkRenderWindowInteractor, int] = {}
        self._earlierLayout = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView

    @property
    def isOpen(self) -> bool:
        manager = slicer.app.layoutManager()
        return manager is not None and manager.layout == LAYOUT_ID

    def open(self) -> None:
        registerLayout()
        manager = slicer.app.layoutManager()
        if not self.isOpen:
            self._earlierLayout = manager.layout
            manager.setLayout(LAYOUT_ID)

    def close(self) -> None:
        if self.isOpen:
            slicer.app.layoutManager().setLayout(self._earlierLayout)

    def show(self, volumes: MapVolumes) -> None:
        if not self.isOpen:
            return
        for name, volume in zip(VIEW_NAMES, (volumes.coronal, volumes.sagittal), strict=True):
            widget = slicer.app.layoutManager().sliceWidget(name)
            layers, view = widget.mrmlSliceCompositeNode(), widget.mrmlSliceNode()
            layers.SetDoPropagateVolumeSelection(False)
            layers.SetBackgroundVolumeID(volume.GetID() if volume else None)
            view.SetOrientationMarkerType(view.OrientationMarkerTypeAxes)
            view.SetRulerType(view.RulerTypeThin)
            if volume:
                view.SetOrientationToDefault()
                view.RotateToVolumePlane(volume)
                widget.sliceLogic().FitSliceToAll()
            self._watchClicks(widget.sliceView().interactor(), view)

    def release(self) -> None:
        while self._observed:
            interactor, tag = self._observed.popitem()
            interactor.RemoveObserver(tag)

    def _watchClicks(
        self, interactor: vtk.vtkRenderWindowInteractor, view: slicer.vtkMRMLSliceNode
    ) -> None:
        def clicked(caller: object, event: str) -> None:
            self._onClick(
                view.GetXYToRAS().MultiplyPoint([*interactor.GetEventPosition(), 0, 1])[:3]
            )

        if interactor not in self._observed:
            beforeSlicersOwn = 1.0
            self._observed[interactor] = interactor.AddObserver(
                vtk.vtkCommand.LeftButtonPressEvent, clicked, beforeSlicersOwn
            )
