"""Keep standard input and output for the protocol alone."""

import os
import sys
from typing import BinaryIO


def take_wire() -> tuple[BinaryIO, BinaryIO]:
    """The protocol's two ends. From now on, what any library or child prints goes to stderr."""
    sys.stdout.flush()
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return incoming, outgoing
