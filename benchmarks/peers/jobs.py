"""One side of one comparison, in a process of its own: prints the median seconds of its work.

    python jobs.py JOB FOLDER REPEATS [CALLS IN EACH]

FOLDER holds `CT/`, `rs.dcm`, `mask.nrrd` and `other.nrrd`. Each job imports and loads what it needs
and returns its work, so that a process with one repeat is also what a user's script would cost.
"""

import gc
import statistics
import sys
import timeit
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

type Work = Callable[[], object]

NAME = "Esophagus"
NNUNET_PATCH = 128


def _nnunet(device: str) -> Work:
    """TotalSegmentator's model 291 on two patches. Random weights take the same time."""
    import torch
    from dynamic_network_architectures.architectures.unet import PlainConvUNet

    features, strides = [32, 64, 128, 256, 320, 320], [1, 2, 2, 2, 2, 2]
    network = PlainConvUNet(
        *(1, 6, features, torch.nn.Conv3d, 3, strides, 2, 25, 2),
        conv_bias=True,
        norm_op=torch.nn.InstanceNorm3d,
        norm_op_kwargs={"affine": True},
        nonlin=torch.nn.LeakyReLU,
        nonlin_kwargs={"inplace": True},
    )
    network.to(device).eval()
    patches = torch.randn(2, 1, 1, *[NNUNET_PATCH] * 3)

    def work() -> object:
        with torch.inference_mode(), torch.autocast(device, enabled=device == "cuda"):
            return [float(network(patch.to(device)).sum()) for patch in patches]

    return work


def nnunet_cpu(_: Path) -> Work:
    return _nnunet("cpu")


def nnunet_gpu(_: Path) -> Work:
    return _nnunet("cuda")


def our_segment_gpu(folder: Path) -> Work:
    from esophagus_suite.files.scans import read_ct
    from esophagus_suite.models.model import load_model
    from esophagus_suite.models.pipeline import segment

    ct, model = read_ct(folder / "CT").image, load_model(device="cuda")
    return lambda: segment(ct, model)


def our_to_mask(folder: Path) -> Work:
    from esophagus_suite.files.contours import read_contour
    from esophagus_suite.files.scans import open_ct

    return lambda: read_contour(folder / "rs.dcm", open_ct(folder / "CT"))


def our_to_rtstruct(folder: Path) -> Work:
    from esophagus_suite.files.contours import read_contour
    from esophagus_suite.files.export import write_contour
    from esophagus_suite.files.scans import open_ct

    contour = read_contour(folder / "mask.nrrd")
    return lambda: write_contour(contour, folder / "ours.dcm", open_ct(folder / "CT"))


def rt_utils_to_mask(folder: Path) -> Work:
    from rt_utils import RTStructBuilder

    paths = str(folder / "CT"), str(folder / "rs.dcm")
    return lambda: RTStructBuilder.create_from(*paths).get_roi_mask_by_name(NAME)


def rt_utils_to_rtstruct(folder: Path) -> Work:
    from rt_utils import RTStructBuilder

    mask = _arrays(folder, "mask")[0].transpose(1, 2, 0)

    def work() -> None:
        structure_set = RTStructBuilder.create_new(str(folder / "CT"))
        structure_set.add_roi(mask, name=NAME)
        structure_set.save(str(folder / "rt-utils.dcm"))

    return work


def _arrays(folder: Path, *names: str) -> tuple[Any, ...]:
    """Each mask, and then their spacing."""
    import SimpleITK as sitk

    images = [sitk.ReadImage(folder / f"{name}.nrrd") for name in names]
    return *(sitk.GetArrayViewFromImage(each) > 0 for each in images), images[0].GetSpacing()[::-1]


def our_compare(folder: Path) -> Work:
    from esophagus_suite.files.contours import read_contour
    from esophagus_suite.metrics.comparison import compare

    pair = read_contour(folder / "other.nrrd"), read_contour(folder / "mask.nrrd")
    return lambda: compare(*pair)


def surface_distance_compare(folder: Path) -> Work:
    import surface_distance as peer

    reference, drawn, spacing = _arrays(folder, "mask", "other")

    def work() -> object:
        distances = peer.compute_surface_distances(reference, drawn, spacing)
        return (
            peer.compute_dice_coefficient(reference, drawn),
            peer.compute_robust_hausdorff(distances, 95),
            peer.compute_average_surface_distance(distances),
            [peer.compute_surface_dice_at_tolerance(distances, mm) for mm in (1, 2, 3)],
        )

    return work


def monai_compare(folder: Path) -> Work:
    import torch
    from monai import metrics

    peer: Any = metrics
    *masks, spacing = _arrays(folder, "other", "mask")
    pair = [torch.from_numpy(mask)[None, None] for mask in masks]
    shared = {"include_background": True, "spacing": spacing}
    return lambda: (
        peer.compute_dice(*pair),
        peer.compute_hausdorff_distance(*pair, percentile=95, **shared),
        peer.compute_average_surface_distance(*pair, symmetric=True, **shared),
        peer.compute_surface_dice(*pair, [2], **shared),
    )


def _training(folder: Path) -> tuple[Any, Any, Any, Any, str]:
    """The segmenter's settings, one case on its grid, its network, an optimiser and a device."""
    import torch

    from esophagus_suite.files.contours import read_contour
    from esophagus_suite.files.scans import read_ct
    from esophagus_suite.models.backends import choose_device
    from esophagus_suite.models.network import ResidualUNet
    from esophagus_suite.priors.priors import Priors
    from esophagus_suite.training.labels import from_contour
    from esophagus_suite.training.preparing import make_example
    from esophagus_suite.training.recipes import DEFAULT

    fitting, ct = DEFAULT.fittings["segmenter"], read_ct(folder / "CT")
    labels = from_contour(read_contour(folder / "mask.nrrd", ct))
    example = make_example(ct.image, labels, "segmenter", fitting, Priors())
    device, torch.backends.cudnn.benchmark = choose_device("auto"), True
    network = ResidualUNet(fitting.stage, fitting.encoding).to(device)
    return fitting, example, network, torch.optim.AdamW(network.parameters(), fused=True), device


def our_training_step(folder: Path) -> Work:
    import torch

    from esophagus_suite.training.batches import Batches
    from esophagus_suite.training.fitting import _step

    fitting, example, network, optimiser, device = _training(folder)
    network.to(memory_format=torch.channels_last_3d)
    batches, steps = Batches([example], fitting, device=device), count()
    return lambda: _step(network, optimiser, *batches[next(steps)]).tolist()


def monai_training_step(folder: Path) -> Work:
    """As MONAI's tutorials train: its cache, loader, transforms and loss.

    On a CPU in float32; on a GPU in mixed precision, fed by four workers.
    """
    import monai
    import torch

    peer: Any = monai
    fitting, example, network, optimiser, device = _training(folder)
    both, size, stock = ("image", "label"), fitting.patch_zyx, peer.transforms
    room = [round(1.5 * side) for side in size]
    transform = stock.Compose(
        [
            stock.FgBgToIndicesd("label"),
            stock.RandCropByPosNegLabeld(
                both, "label", room, 9, 1, 1, None, 0, "label_fg_indices", "label_bg_indices"
            ),
            stock.Rand3DElasticd(
                both, (5, 8), (50, 150), size, 1, (0.2, 0.1, 0.1), scale_range=(0.2,) * 3
            ),
            stock.RandFlipd(both, 0.3, 2),
            stock.RandGaussianSmoothd("image", prob=0.45),
            stock.RandGaussianNoised("image", 0.6, std=20),
            stock.RandScaleIntensityd("image", 0.1, 1),
            stock.RandShiftIntensityd("image", 20, prob=1),
            stock.SelectItemsd(both),
        ]
    )
    arrays = example.hounsfield, example.label > 127
    case = {key: each[None].astype("float32") for key, each in zip(both, arrays, strict=True)}
    cache = peer.data.CacheDataset([case], transform, progress=False)
    sampler = torch.utils.data.RandomSampler(cache, replacement=True, num_samples=10**6)
    on_gpu = device == "cuda"
    batches = iter(
        peer.data.DataLoader(cache, 4 * on_gpu, batch_size=fitting.batch, sampler=sampler)
    )
    loss = peer.losses.DiceCELoss(sigmoid=True)

    def work() -> object:
        image, label = (each.as_tensor().to(device) for each in map(next(batches).get, both))
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=on_gpu):
            value = loss(network(torch.cat(fitting.stage.windowed(image), 1)), label)
        value.backward()
        optimiser.step()
        return value.item()

    return work


def main(job: str, folder: str, repeats: str, calls: str = "1") -> None:
    work = globals()[job](Path(folder))
    seconds = timeit.repeat(work, gc.enable, repeat=int(repeats), number=int(calls))
    print(statistics.median(seconds) / int(calls))


if __name__ == "__main__":
    main(*sys.argv[1:])
