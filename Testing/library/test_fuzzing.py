import pytest
from fuzzing import TARGETS, faults_of


@pytest.mark.parametrize("name", TARGETS)
def test_a_damaged_file_is_refused_or_read_rightly(tmp_path, name):
    assert not faults_of(TARGETS[name](tmp_path), range(100))


def test_the_fuzzer_sees_a_reader_that_guesses(tmp_path):
    target = TARGETS["case table"](tmp_path)
    target.read = lambda path, part: len(path.read_bytes())
    target.answers = dict.fromkeys(target.parts, len(target.sound))
    assert "a wrong answer in silence" in faults_of(target, range(20))
