"""`finmlp train` as a script. It takes the same arguments."""

import sys

from finmlp.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
