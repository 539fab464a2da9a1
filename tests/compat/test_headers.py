"""Programs written against release 0.1 still build: each of its headers, and its example with CMake.

ctest gives the build folder in LOCKSTEP_BUILD, and the compiler in CXX.
"""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RELEASE = Path(__file__).parent / "release-0.1"
PRELUDE = "#include <type_traits>\n#include <utility>\nnamespace lockstep::frozen { using std::size_t;"


def frozen_headers():
    """Each header's path, with its lines as (kind, text)."""
    headers = {}
    for line in (RELEASE / "names.txt").read_text().splitlines():
        kind, _, text = line.partition(" ")
        if kind == "header":
            lines = headers[text] = []
        elif kind not in ("", "#"):
            lines.append((kind, text))
    return headers


def types_in(arguments):
    types = []
    for piece in filter(None, arguments.split(", ")):
        if types and types[-1].count("<") > types[-1].count(">"):
            piece = f"{types.pop()}, {piece}"
        types.append(piece)
    return types


def check_of(kind, text):
    """C++ that compiles only if the name can be used as it could be in the release."""
    declared, _, result = text.partition(": ")
    name, arguments = re.fullmatch(r"(.*?)(?:\((.*)\))?", declared).groups()
    owner, _, member = name.rpartition("::")
    if kind == "template":
        return f"namespace templates {{ using lockstep::{name}; }}"
    if kind == "type":
        return f"static_assert(!std::is_void_v<{name}>);"
    if kind == "value":
        return f"static_assert(std::is_same_v<decltype({name}), {result or f'decltype({name})'}>);"
    call = f"({', '.join(f'std::declval<{each}>()' for each in types_in(arguments))})"
    if kind == "constructor":
        return f"static_assert(std::is_pointer_v<decltype(new {name}{call})>);"
    objects = {"method": f"{owner}&", "const-method": f"const {owner}&", "rvalue-method": owner}
    callee = f"std::declval<{objects[kind]}>().{member}" if kind in objects else name
    if member == "names" and (count := re.fullmatch(r"std::array<const char\*, (\d+)>", result)):
        # An enumeration may gain values.
        return f"static_assert({callee}({arguments}{{}}).size() >= {count[1]});"
    return f"static_assert(std::is_same_v<decltype({callee}{call}), {result}>);"


def program_using(header, headers):
    """It includes only that header, and uses every name that the header brought in."""
    reached = [header]
    for each in reached:
        reached += [text for kind, text in headers[each] if kind == "include" and text not in reached]
    checks = [check_of(*line) for each in reached for line in headers[each] if line[0] != "include"]
    return "\n".join([f'#include "{header}"', PRELUDE, *checks, "}"])


class OldPrograms(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.prefix = cls.scratch / "prefix"
        subprocess.run(["cmake", "--install", os.environ["LOCKSTEP_BUILD"], "--prefix", cls.prefix],
                       check=True, capture_output=True)

    def errors_of(self, program):
        command = [os.environ["CXX"], "-std=c++20", "-fsyntax-only", "-w", "-Iprefix/include/lockstep"]
        done = subprocess.run([*command, "-xc++", "-"], input=program, cwd=self.scratch,
                              capture_output=True, text=True)
        return done.stderr if done.returncode != 0 else ""

    def test_each_header_compiles_alone_with_its_names(self):
        headers = frozen_headers()
        self.assertEqual(len(headers), 170)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            errors = pool.map(lambda header: self.errors_of(program_using(header, headers)), headers)
        for header, error in zip(headers, errors):
            with self.subTest(header):
                self.assertFalse(bool(error), error[:1000])

    def test_a_name_that_is_gone_or_changed_would_be_noticed(self):
        for line in [("type", "Furlongs"), ("value", "minute: int"), ("template", "Measure"),
                     ("function", "pretty(int): std::string"), ("function", "pretty(Bytes): int")]:
            with self.subTest(line):
                program = program_using("common/units.hpp", {"common/units.hpp": [line]})
                self.assertIn("error", self.errors_of(program))

    def test_the_example_finds_links_and_runs(self):
        build = self.scratch / "build"
        generator = ["-GNinja"] if shutil.which("ninja") else []
        subprocess.run(["cmake", "-S", RELEASE / "program", "-B", build, f"-DCMAKE_PREFIX_PATH={self.prefix}",
                        *generator], check=True)
        subprocess.run(["cmake", "--build", build], check=True)
        output = subprocess.check_output([build / "nic_study", RELEASE / "saved/scenario.json"], text=True)
        self.assertEqual(output.count("a step"), 3)


if __name__ == "__main__":
    unittest.main()
