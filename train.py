"""Retrain the shipped checkpoints. In a clone, this script is the same as `mswohhf train`."""

import sys

from mswohhf.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
