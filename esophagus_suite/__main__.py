import sys

from esophagus_suite.cli.main import main

sys.exit(main())
