"""The entry point of `python -m mswohhf`."""

import sys

from mswohhf.cli import main

sys.exit(main())
