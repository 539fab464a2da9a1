"""Lockstep simulates large-model training and inference on GPU clusters."""

from .errors import Error, InputError, LockstepWarning, RunError

__all__ = ["Error", "InputError", "LockstepWarning", "RunError"]
