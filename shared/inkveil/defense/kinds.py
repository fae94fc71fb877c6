"""The names of the defences, apart from the code that runs them."""

from typing import Literal

Defense = Literal["tta", "none", "noise", "median", "rse"]
