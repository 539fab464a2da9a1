"""Shows the program's progress on one line that is redrawn, in a terminal or a notebook."""

import math
import sys
import time


def is_watched() -> bool:
    return "ipykernel" in sys.modules or sys.stderr.isatty()


class ProgressLine:
    """It uses only carriage returns, since notebooks know no other way to move the cursor."""

    def __init__(self, is_shown: bool | None) -> None:
        """With None, it is shown where someone watches."""
        self.is_shown = is_watched() if is_shown is None else is_shown
        self.width = 0

    def write(self, text: str) -> None:
        if self.is_shown:
            print(text, end="", file=sys.stderr, flush=True)

    def update(self, text: str) -> None:
        self.write("\r" + text.ljust(self.width))
        self.width = len(text)

    def clear(self) -> None:
        if self.width:
            self.update("")
            self.write("\r")

    def say(self, text: str) -> None:
        """Writes a line that stays."""
        self.clear()
        self.write(text + "\n")


class Countdown:
    """Estimates the time left in work that Python does itself, once that has taken a second."""

    def __init__(self, label: str, line: ProgressLine) -> None:
        self.label = label
        self.line = line
        self.began = time.monotonic()

    def report(self, done: float) -> None:
        so_far = time.monotonic() - self.began
        if so_far >= 1 and done > 0:
            self.line.update(f"{self.label} {done:.0%}, about {math.ceil(so_far * (1 - done) / done)} s left")
