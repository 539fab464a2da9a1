"""Progress, and what is left when Python is interrupted or killed."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from support import ScratchTest

# Hours of work.
SWEEP = """
import lockstep, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    lockstep.sweep(lockstep.EXAMPLES / "llama3-405b-16k.json", {"seed": "1..200"}, out="out", jobs=2,
                   set={"degraded.jitter": 0.02}, exact=True, progress=True)
except KeyboardInterrupt:
    print("interrupted", flush=True)
    input()
"""


def living_processes(session):
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, _, its_session = status.read_text().rpartition(")")[2].split()[:4]
        except OSError:
            continue
        if int(its_session) == session and state != "Z":
            found.append(int(status.parent.name))
    return found


class LongWorkTest(ScratchTest):
    def setUp(self):
        super().setUp()
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.python = self.enterContext(subprocess.Popen([sys.executable, "-B", "-c", SWEEP], **pipes,
                                                         start_new_session=True))
        self.addCleanup(self.end_what_is_left)
        progress = b"\rSimulating 200 points ["
        self.assertEqual(self.python.stderr.read(len(progress)), progress)
        # Python, the program and its two workers.
        self.assertEqual(len(living_processes(self.python.pid)), 4)

    def end_what_is_left(self):
        for process in living_processes(self.python.pid):
            os.kill(process, signal.SIGKILL)

    def expect_only_python(self):
        self.assertEqual(self.python.stdout.readline(), b"interrupted\n")
        self.assertEqual(living_processes(self.python.pid), [self.python.pid])

    def test_ctrl_c_in_a_terminal_leaves_only_python(self):
        os.killpg(self.python.pid, signal.SIGINT)
        self.expect_only_python()

    def test_an_interruption_of_python_alone_leaves_only_python(self):
        self.python.send_signal(signal.SIGINT)
        self.expect_only_python()

    def test_the_program_does_not_outlive_a_killed_python(self):
        self.python.kill()
        deadline = time.monotonic() + 30
        while living_processes(self.python.pid) and time.monotonic() < deadline:
            time.sleep(0.1)
        self.assertEqual(living_processes(self.python.pid), [])
