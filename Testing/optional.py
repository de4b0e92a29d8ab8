import pytest


def collector_needing(available, reason):
    """A hook that skips a folder's test files, without importing them, when it must."""

    class Skipped(pytest.Module):
        def collect(self):
            pytest.skip(reason)

    def pytest_pycollect_makemodule(module_path, parent):
        return None if available else Skipped.from_parent(parent, path=module_path)

    return pytest_pycollect_makemodule
