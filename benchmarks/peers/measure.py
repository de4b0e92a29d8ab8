"""Run a command, then print its seconds and its peak megabytes.

A child's peak memory starts at its parent's, so its parent has to be as small as this.
"""

import resource
import subprocess
import sys
import time

started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
