"""The rows that depend on the chosen model: what it is, its priors, and the CTV choice."""

from collections.abc import Callable

import qt

from esophagus_suite.errors import InputError
from esophagus_suite.models.card import Card
from esophagus_suite.slicer_bridge.gui import controls
from EsophagusAutoSegLib.Logic import EsophagusAutoSegLogic


class ModelOptions:
    def __init__(
        self, form: qt.QFormLayout, logic: EsophagusAutoSegLogic, attachPriors: Callable[[], object]
    ) -> None:
        self._logic = logic
        self._card: Card | None = None
        self.description, self.priorsLabel = controls.Status(), controls.text_label()
        self.priorsButton = controls.button(
            "Attach…", "Choose this CT's priors in Anatomical Priors", attachPriors
        )
        self.priorsRow = controls.row(self.priorsLabel, self.priorsButton)
        self.priorsRow.layout().setStretch(0, 1)
        self.ctvBox = qt.QCheckBox("Draft a CTV; set-up margin:")
        self.ctvBox.toolTip = "Otherwise the result is the volume as learnt, typed as no target"
        self.marginBox = qt.QDoubleSpinBox()
        self.marginBox.setRange(0, 20)
        self.marginBox.decimals = 1
        self.marginBox.suffix = " mm"
        self.marginBox.specialValueText = "not given"  # the margin is the clinic's, never a default
        self.marginBox.toolTip = "Your clinic's margin from CTV to PTV, which is taken off"
        self.ctvRow = controls.row(self.ctvBox, self.marginBox)
        for control in (self.description.label, self.priorsRow, self.ctvRow):
            form.addRow(control)

    def show(self, model: str) -> Card | None:
        self._card = card = None
        self.description.say()
        self.priorsLabel.text = ""
        with self.description.reporting():
            if model:
                self._card = card = self._logic.card(model)
                self.description.say(*filter(None, [card.description]))
                self.priorsLabel.text = f"Priors: {self._logic.describePriors(card)}"
        self.priorsRow.visible = bool(card and card.prior_encoding.values and self._logic.volume)
        self.ctvRow.visible = bool(card and card.includes_margin)
        self.marginBox.enabled = self.ctvBox.checked
        return card

    def marginMm(self) -> float | None:
        if not (self._card and self._card.includes_margin and self.ctvBox.checked):
            return None
        if not self.marginBox.value:
            raise InputError("give your clinic's set-up margin, or untick the CTV")
        return float(self.marginBox.value)
