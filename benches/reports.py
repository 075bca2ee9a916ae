"""A project of many files, for timing coverage reports."""

import subprocess
from pathlib import Path

FUNCTIONS = 20
FILES_IN_A_UNIT = 250

BODY = """\
  int sum = 0;
  for (int i = 0; i < n; ++i) {
    if (i % 3 == 0 && n > 2)
      sum += i;
    else if (i > 100)
      sum -= 2;
  }
  return sum;
"""


def header(number: int) -> str:
    """Half of its functions are templates with two instances."""
    text, calls = "", []
    for index in range(FUNCTIONS):
        name, is_template = f"f{number}_{index}", index % 2 == 1
        head = "template <class T> int" if is_template else "inline int"
        text += f"{head} {name}(int n) {{\n{BODY}}}\n\n"
        calls += [f"{name}<int>(n)", f"{name}<long>(n)"] if is_template else [f"{name}(n)"]
    return text + f"inline int all{number}(int n) {{ return {' + '.join(calls)}; }}\n"


def build(files: int) -> Path:
    """Returns the program, which calls every function."""
    folder = Path(f"project{files}")
    for number in range(files):
        path = folder / f"part{number // 50}" / f"file{number}.h"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(header(number))
    units = []
    for first in range(0, files, FILES_IN_A_UNIT):
        numbers = range(first, min(files, first + FILES_IN_A_UNIT))
        lines = (f'#include "part{n // 50}/file{n}.h"\nint v{n} = all{n}(5);\n' for n in numbers)
        units.append(folder / f"unit{first}.cpp")
        units[-1].write_text("".join(lines) + ("int main() {}\n" if first == 0 else ""))
    program = folder / "app"
    compile_all = ["devshadow", "cc", "--coverage", "clang++", *map(str, units)]
    subprocess.run([*compile_all, "-o", str(program)], check=True)
    return program
