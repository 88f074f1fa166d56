"""`finmlp backtest` as a script. It takes the same arguments."""

import sys

from finmlp.cli.main import main

if __name__ == "__main__":
    main(["backtest", *sys.argv[1:]])
