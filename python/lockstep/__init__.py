"""Lockstep simulates large-model training and inference on GPU clusters.

Each function calls the `lockstep` program, and its keyword arguments are the options of that command.
"""

from .arguments import Scenario
from .drawing import Figures, plot
from .errors import Error, InputError, LockstepWarning, RunError
from .program import EXAMPLES
from .simulations import collective, run
from .studies import advise, design, search, sweep

__all__ = ["EXAMPLES", "Error", "Figures", "InputError", "LockstepWarning", "RunError", "Scenario",
           "advise", "collective", "design", "plot", "run", "search", "sweep"]
