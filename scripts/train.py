"""`finmlp train` as a script. It takes the same arguments."""

from finmlp.cli.main import program

if __name__ == "__main__":
    program("train")
