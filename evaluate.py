"""The same as `medfsl evaluate`."""

import sys

from fsl.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
