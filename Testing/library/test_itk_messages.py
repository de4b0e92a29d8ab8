import os
import time
from concurrent.futures import ThreadPoolExecutor

import SimpleITK as sitk

from esophagus_suite.itk_messages import silenced


def test_messages_return_after_threads_have_overlapped(capfd):
    def read(start_s):
        time.sleep(start_s)
        with silenced():
            os.write(2, b"complaint")
            time.sleep(0.1)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(read, (0, 0.05)))
    os.write(2, b"error")
    assert capfd.readouterr().err == "error"
    assert sitk.ProcessObject.GetGlobalWarningDisplay()
