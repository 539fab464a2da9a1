"""The exceptions and the warning that carry Lockstep's messages."""


class Error(Exception):
    """What both of Lockstep's exceptions derive from."""


class InputError(Error):
    """The input is wrong. The message names the place and the fix."""


class RunError(Error):
    """The input is valid, but the work could not be finished."""


class LockstepWarning(UserWarning):
    """There is a result, with something to know about it."""
