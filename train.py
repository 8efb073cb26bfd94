"""The same as `medfsl train`."""

import sys

from fsl.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
