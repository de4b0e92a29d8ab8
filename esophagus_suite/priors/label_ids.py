"""The label ids of TotalSegmentator's task `total`, which changed between its versions."""


def _sided(*organs: str) -> list[str]:
    return [f"{organ}_{side}" for organ in organs for side in ("left", "right")]


_VERTEBRAE = [
    f"vertebrae_{part}{level}"
    for part, count in (("L", 5), ("T", 12), ("C", 7))
    for level in range(count, 0, -1)
]
_RIBS = [f"rib_{side}_{number}" for side in ("left", "right") for number in range(1, 13)]
_FIRST = ["spleen", "kidney_right", "kidney_left", "gallbladder", "liver", "stomach"]
_GLANDS_AND_LOBES = [
    *("pancreas", "adrenal_gland_right", "adrenal_gland_left"),
    *("lung_upper_lobe_left", "lung_lower_lobe_left"),
    *("lung_upper_lobe_right", "lung_middle_lobe_right", "lung_lower_lobe_right"),
]
_VEINS = ["inferior_vena_cava", "portal_vein_and_splenic_vein"]
_ILIAC = _sided("iliac_artery", "iliac_vena")
_BOWEL = ["small_bowel", "duodenum", "colon"]
_LIMBS = _sided("humerus", "scapula", "clavicula", "femur", "hip")
_MUSCLES = _sided("gluteus_maximus", "gluteus_medius", "gluteus_minimus", "autochthon", "iliopsoas")

_V1 = [
    *(*_FIRST, "aorta", *_VEINS, *_GLANDS_AND_LOBES, *_VERTEBRAE, "esophagus", "trachea"),
    *("heart_myocardium", "heart_atrium_left", "heart_ventricle_left"),
    *("heart_atrium_right", "heart_ventricle_right", "pulmonary_artery", "brain"),
    *(*_ILIAC, *_BOWEL, *_RIBS, *_LIMBS, "sacrum", "face", *_MUSCLES, "urinary_bladder"),
]
_V2 = [
    *(*_FIRST, *_GLANDS_AND_LOBES, "esophagus", "trachea", "thyroid_gland", *_BOWEL),
    *("urinary_bladder", "prostate", *_sided("kidney_cyst"), "sacrum", "vertebrae_S1", *_VERTEBRAE),
    *("heart", "aorta", "pulmonary_vein", "brachiocephalic_trunk"),
    *("subclavian_artery_right", "subclavian_artery_left"),
    *("common_carotid_artery_right", "common_carotid_artery_left"),
    *(*_sided("brachiocephalic_vein"), "atrial_appendage_left", "superior_vena_cava", *_VEINS),
    *(*_ILIAC, *_LIMBS, "spinal_cord", *_MUSCLES, "brain", "skull", *_RIBS),
    *("sternum", "costal_cartilages"),
]
NAMES_BY_ID = {"v1": dict(enumerate(_V1, 1)), "v2": dict(enumerate(_V2, 1))}
