"""Adding packages to Slicer's Python, after asking, without changing any that it has."""

import tempfile
from importlib import invalidate_caches, metadata
from pathlib import Path
from subprocess import CalledProcessError

import slicer.packaging

from esophagus_suite import PRODUCT
from esophagus_suite.errors import InputError
from esophagus_suite.priors.totalsegmentator import is_in_this_python

# What each feature needs beyond Slicer's own. No floors: another extension's older copy must stay.
PACKAGES = ["contourpy", "Jinja2", "matplotlib", "onnxruntime", "pillow", "tqdm"]
TABLE_PACKAGES = [*PACKAGES, "charset-normalizer", "openpyxl", "pandas", "scikit-posthocs"]
DICOM_SEG_PACKAGES = ["highdicom"]
COHORT_PACKAGES = [*TABLE_PACKAGES, *DICOM_SEG_PACKAGES, "loky"]
GPU_PACKAGES = ["monai>=1.6.2", "safetensors"]
TRAINING_PACKAGES = [*COHORT_PACKAGES, "onnx-ir", "onnxscript"]
TORCH_VERSIONS = ">=2.11,<2.16"


def ensure_packages(packages: list[str] = PACKAGES) -> None:
    packages = [each for each in packages if not slicer.packaging.pip_check(each)]
    if not packages:
        return
    # Reversed, so that of two copies the one that Python imports is pinned.
    installed = {
        each.name: each.version for each in reversed(list(metadata.distributions())) if each.name
    }
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text(
            "".join(f"{name}=={version}\n" for name, version in installed.items()), encoding="utf-8"
        )
        try:
            slicer.packaging.pip_ensure(
                packages, constraints=constraints, requester=PRODUCT, skip_in_testing=False
            )
        except (RuntimeError, OSError, CalledProcessError) as error:
            raise InputError(
                f"{', '.join(packages)} are needed and were not installed ({error}). "
                "The manual's Slicer page describes an offline install."
            ) from error
    invalidate_caches()


def ensure_gpu_support() -> None:
    """Slicer's PyTorch extension knows which build of torch suits this computer's driver."""
    if not slicer.packaging.pip_check(f"torch{TORCH_VERSIONS}"):
        try:
            import PyTorchUtils
        except ImportError:
            raise InputError(
                "install the PyTorch extension in the Extensions Manager first"
            ) from None
        if slicer.packaging.pip_check("torch"):
            raise InputError(
                f"torch{TORCH_VERSIONS} is needed; replace Slicer's in the PyTorch Utils module"
            )
        logic = PyTorchUtils.PyTorchUtilsLogic()
        if logic.installTorch(askConfirmation=True, torchVersionRequirement=TORCH_VERSIONS) is None:
            raise InputError("torch was not installed")
    ensure_packages(GPU_PACKAGES)


def ensure_training_support() -> None:
    ensure_gpu_support()
    ensure_packages(TRAINING_PACKAGES)


def ensure_totalsegmentator() -> None:
    """Its extension installs it without pinning Slicer's packages, so that is left to the user."""
    if not is_in_this_python():
        raise InputError(
            "install the TotalSegmentator extension in the Extensions Manager, and let its module "
            "install its Python package, first"
        )
    ensure_packages()
