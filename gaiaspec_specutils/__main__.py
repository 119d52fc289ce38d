"""Run the ``gaiaspec`` command as ``python -m gaiaspec_specutils``."""

import sys

from .cli.main import main

if __name__ == "__main__":
    sys.exit(main())
