import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from generated import noise_ct, write_dicom_ct
from hypothesis import HealthCheck, settings

from esophagus_suite import sample
from esophagus_suite.cli.main import main
from esophagus_suite.files.scans import read_ct
from esophagus_suite.models.model import load_model
from esophagus_suite.models.pipeline import segment

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

DATA = Path(__file__).parents[2] / "shared/data"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the public cases are not in ../shared/data")
    return DATA


@pytest.fixture
def scan(tmp_path):
    """A small DICOM CT in tmp_path / "CT"."""
    write_dicom_ct(noise_ct(), tmp_path / "CT")
    return read_ct(tmp_path / "CT")


@pytest.fixture(scope="session")
def chest():
    return read_ct(sample.CT).image


@pytest.fixture(scope="session")
def model():
    return load_model(device="cpu")


@pytest.fixture(scope="session")
def chest_result(chest, model):
    return segment(chest, model)


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    def run(*arguments):
        capfd.readouterr()
        return Run(main([str(argument) for argument in arguments]), *capfd.readouterr())

    return run
