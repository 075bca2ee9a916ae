"""The source of each kernel function, and the arcs that it has.

An *arc* is a step from one line to another, as in coverage.py. Here lines count from the `def`,
which is 1, so that a compiled kernel's arcs hold wherever the same text stands.
"""

import ast
import hashlib
from dataclasses import dataclass, field

Arc = tuple[int, int]

# In an arc, the function's caller.
OUTSIDE = -1


@dataclass(frozen=True)
class Function:
    file: str
    module: str
    name: str
    # The lines of its first decorator and of its `def`.
    first_line: int
    def_line: int
    # From the `def` on, and not indented.
    text: str

    def in_file(self, arc: Arc) -> Arc:
        start, end = (-self.first_line if it == OUTSIDE else self.def_line + it - 1 for it in arc)
        return start, end


Arcs = dict[Function, set[Arc]]

_by_digest: dict[str, list[Function]] = {}


def digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode()).hexdigest()[:16]


def add(function: Function) -> None:
    known = _by_digest.setdefault(digest(function.text), [])
    if function not in known:
        known.append(function)


def everything() -> list[Function]:
    return [function for known in list(_by_digest.values()) for function in known]


def find(text_digest: str, file: str, first_line: int) -> Function | None:
    """The function that a compiled one was made from, which may have been a copy elsewhere."""
    known = _by_digest.get(text_digest, [])
    return max(known, key=lambda it: (it.file == file, it.first_line == first_line), default=None)


@dataclass
class Flow:
    """The arcs of a function's statements. A kernel has no `break`, `continue` or exception."""

    # Those that are taken whenever the statement is reached.
    arcs: dict[ast.stmt, list[Arc]] = field(default_factory=dict)
    # The two ways out of each `if` and loop: into its body, and past it.
    branches: dict[ast.stmt, tuple[Arc, Arc]] = field(default_factory=dict)

    @classmethod
    def of(cls, function: ast.FunctionDef) -> "Flow":
        """Gives each `if` an `else`, so that there is a place to note that it was false."""
        flow, has_docstring = cls(), ast.get_docstring(function) is not None
        flow._add(function.body[has_docstring:], OUTSIDE, OUTSIDE)
        return flow

    def _add(self, statements: list[ast.stmt], before: int, after: int) -> None:
        following = [it.lineno for it in statements[1:]] + [after]
        for statement, next_line in zip(statements, following, strict=False):
            line = statement.lineno
            arcs = self.arcs[statement] = [(before, line)] if statement is statements[0] else []
            if isinstance(statement, ast.If):
                other = statement.orelse[0].lineno if statement.orelse else next_line
                self.branches[statement] = (line, statement.body[0].lineno), (line, other)
                self._add(statement.body, line, next_line)
                self._add(statement.orelse, line, next_line)
                if not statement.orelse:
                    statement.orelse = [ast.copy_location(ast.Pass(), statement)]
                    self.arcs[statement.orelse[0]] = [(line, next_line)]
            elif isinstance(statement, (ast.For, ast.While)):
                self.branches[statement] = (line, statement.body[0].lineno), (line, next_line)
                self._add(statement.body, line, line)
                arcs.append((line, next_line))
            elif isinstance(statement, ast.With):
                self._add(statement.body, line, next_line)
            else:
                arcs.append((line, OUTSIDE if isinstance(statement, ast.Return) else next_line))
