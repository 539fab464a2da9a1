"""Shows the program's progress on one line that is redrawn, in a terminal or a notebook."""

import sys


def is_watched() -> bool:
    return "ipykernel" in sys.modules or sys.stderr.isatty()


class ProgressLine:
    """It uses only carriage returns, since notebooks know no other way to move the cursor."""

    def __init__(self, is_shown: bool) -> None:
        self.is_shown = is_shown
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
