"""A model's learning curve, as a table and a picture."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

from esophagus_suite.training.fitting import History


def write_learning_curve(histories: dict[str, History], folder: Path) -> None:
    with (folder / "learning_curve.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["network", "step", "loss", "patch_dice"])
        table.writerows(
            [name, point["step"], f"{point['loss']:.4f}", f"{point['patch_dice']:.4f}"]
            for name, history in histories.items()
            for point in history.curve
        )
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, (name, history) in zip(figure.subplots(1, 2), histories.items(), strict=True):
        steps = [point["step"] for point in history.curve]
        for key, label in (("loss", "Loss"), ("patch_dice", "Soft Dice on training patches")):
            axes.plot(steps, [point[key] for point in history.curve], label=label)
        axes.set(title=name.capitalize(), xlabel="Step", ylim=(0, 1.5))
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(folder / "learning_curve.png", dpi=90)
