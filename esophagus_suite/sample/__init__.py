"""A real chest CT that no bundled model was trained on. See README.md here for its origin."""

from pathlib import Path

CT = Path(__file__).with_name("ct.nii.gz")
CREDIT = (
    "LIDC-IDRI-0001 (Armato et al., The Cancer Imaging Archive, CC BY 3.0), cropped and resampled"
)
