"""`python -m armviz`."""

import sys

from armviz.cli import main

sys.exit(main())
