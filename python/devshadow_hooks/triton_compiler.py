"""All that touches Triton. Its code generator is private, so the tests try each end of its range.

The generator is made to set a flag in each block of its IR that a statement starts in. No later
stage would do, since branches on a `constexpr` are gone by then.
"""

import ast
import gc
import hashlib
import inspect
import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from . import driver, flags, kernels, notices
from .imports import wrap

OLDEST = (3, 3)

# In a compiled kernel's metadata, which Triton caches: each flag's function and arcs.
METADATA_KEY = "devshadow_flags"
_NOTICE_KEY = "devshadow_notice"

Tuning = Callable[[object], AbstractContextManager[None]]


@dataclass
class _Compilation:
    flags: list[tuple[tuple[str, str, int], set[kernels.Arc]]] = field(default_factory=list)
    # What had to be changed.
    notice: str = ""


@dataclass
class _Function:
    """One that a generator is at work on."""

    compilation: _Compilation
    identity: tuple[str, str, int]
    flow: kernels.Flow
    # The block that the last flag is in, and that flag's arcs.
    block: int | None = None
    arcs: set[kernels.Arc] = field(default_factory=set)

    def add_flag(self, builder: Any, condition: Any = None) -> set[kernels.Arc]:
        word, number = builder.get_int32_ty(), len(self.compilation.flags)
        is_set = builder.get_int32(1)
        if condition is not None:
            is_set = builder.create_int_cast(condition, word, False)
        builder.create_inline_asm(flags.setter(number), "=r,r", [is_set], [word], False, 1)
        self.compilation.flags.append((self.identity, set()))
        return self.compilation.flags[-1][1]


class _Thread(threading.local):
    compilation: _Compilation | None = None


_thread = _Thread()


def install(tuning: Tuning) -> None:
    """`tuning` is entered around each trial of an autotuned function."""
    triton = sys.modules["triton"]
    version = getattr(triton, "__version__", "")
    try:
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST:
            raise ImportError(f"the oldest that fits is {OLDEST[0]}.{OLDEST[1]}")
        names = "compiler.code_generator", "compiler.compiler", "runtime.autotuner", "runtime.jit"
        code_generator, compiler, autotuner, jit = (import_module(f"triton.{it}") for it in names)
        # In Triton 3.3 an import would give another copy of this class.
        backend = triton.backends.backends["nvidia"].compiler
        _follow_functions(jit.JITFunction)
        _follow_generator(code_generator.CodeGenerator)
        _follow_ptx(backend)
        _follow_loads(compiler.CompiledKernel)
        _follow_tuning(autotuner.Autotuner, jit.JITFunction, tuning)
        # Until this last step, the others have no effect.
        _follow_compilations(compiler)
        _take_in_earlier_functions(jit.JITFunction)
    except (ImportError, AttributeError, KeyError) as error:
        notices.add(f"Triton's kernels were not measured: version {version} does not fit: {error}")


def _register(jit: Any) -> None:
    code = jit.fn.__code__
    is_tritons = jit.fn.__module__ and jit.fn.__module__.partition(".")[0] == "triton"
    # PyTorch's Inductor writes kernels, and copies of the user's, into files that import this.
    is_generated = "triton_heuristics" in jit.fn.__globals__
    if is_tritons or is_generated or not os.path.isfile(code.co_filename):
        return
    lines, first = inspect.getsourcelines(jit.fn)
    skipped = next(at for at, line in enumerate(lines) if line.split()[:1] == ["def"])
    names = code.co_filename, jit.fn.__module__, code.co_name
    kernels.add(kernels.Function(*names, first, first + skipped, jit.src))


def _follow_functions(jit_function: Any) -> None:
    @wrap(jit_function, "__init__")
    def _(real: Any, jit: Any, *arguments: Any, **keywords: Any) -> None:
        real(jit, *arguments, **keywords)
        _register(jit)


def _take_in_earlier_functions(jit_function: type[Any]) -> None:
    """A program may start coverage after it has defined kernels, and has compiled them plain."""
    for jit in [it for it in gc.get_objects() if issubclass(type(it), jit_function)]:
        _register(jit)
        jit.device_caches.clear()


def _follow_compilations(compiler: Any) -> None:
    own_code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))

    @wrap(compiler.ASTSource, "hash")
    def _(real: Any, source: Any) -> Any:
        if not _thread.compilation:
            return real(source)
        # Two files may have the same function at the same line.
        code = getattr(source.fn.fn, "__code__", None)
        key = f"{real(source)} {code and code.co_filename!r}"
        return hashlib.sha256(key.encode() + own_code).hexdigest()

    plain = compiler.compile

    @wrap(compiler, "compile")
    def _(real: Any, source: Any, *arguments: Any, **keywords: Any) -> Any:
        outer, _thread.compilation = _thread.compilation, _Compilation()
        try:
            return real(source, *arguments, **keywords)
        except Exception as error:  # noqa: BLE001
            # The user's own error is raised by the plain compilation.
            why = (str(error).strip() or type(error).__name__).splitlines()[-1]
        finally:
            _thread.compilation = outer
        kernel = real(source, *arguments, **keywords)
        notices.add(f"the kernel `{kernel.name}` was not measured, as Triton refuses flags: {why}")
        return kernel

    for module in map(sys.modules.get, ["triton", "triton.compiler"]):
        if getattr(module, "compile", None) is plain:
            vars(module)["compile"] = compiler.compile


def _follow_generator(code_generator: Any) -> None:
    @wrap(code_generator, "visit_FunctionDef")
    def _(real: Any, generator: Any, node: ast.FunctionDef) -> Any:
        # Dynamo also generates IR, to analyse it, and would refuse the flags.
        compilation, jit, builder = _thread.compilation, generator.jit_fn, generator.builder
        if not compilation:
            return real(generator, node)
        code = jit.fn.__code__
        identity = kernels.digest(jit.src), code.co_filename, code.co_firstlineno
        if not kernels.find(*identity):
            return real(generator, node)
        if builder.options.backend_name != "cuda":
            notices.add("Triton's kernels were not measured: they are not for an NVIDIA GPU")
            return real(generator, node)
        function = generator.devshadow = _Function(compilation, identity, kernels.Flow.of(node))
        create_loop = builder.create_for_op

        def create_for_op(low: Any, high: Any, *rest: Any) -> Any:
            # Whether the body will run is known here, and a flag inside would slow the loop.
            function.arcs = function.add_flag(builder, builder.create_icmpSLT(low, high))
            loop = create_loop(low, high, *rest)
            function.block = loop.get_body(0).id()
            return loop

        builder.create_for_op = create_for_op
        try:
            return real(generator, node)
        finally:
            del builder.create_for_op

    @wrap(code_generator, "visit_compound_statement")
    def _(real: Any, generator: Any, statements: list[ast.stmt]) -> Any:
        function: _Function | None = getattr(generator, "devshadow", None)
        if not function:
            return real(generator, statements)
        outer = function.block, function.arcs
        for statement in statements:
            block = generator.builder.get_insertion_block().id()
            if block != function.block:
                function.block, function.arcs = block, function.add_flag(generator.builder)
            function.arcs.update(function.flow.arcs.get(statement, []))
            here = function.block, function.arcs
            if _drop_specialisation(generator, statement):
                function.compilation.notice = "was measured without warp specialisation"
            real(generator, [statement])
            function.block, function.arcs = here
            if isinstance(statement, ast.Return):
                break
        function.block, function.arcs = outer
        return None


def _drop_specialisation(generator: Any, statement: ast.stmt) -> bool:
    """Triton's pass that splits a loop among warps crashes on flags."""
    if not (isinstance(statement, ast.For) and isinstance(statement.iter, ast.Call)):
        return False
    keywords = statement.iter.keywords
    hints = [it for it in keywords if it.arg == "warp_specialize" and generator.visit(it.value)]
    statement.iter.keywords = [it for it in keywords if it not in hints]
    return bool(hints)


def _follow_ptx(backend: Any) -> None:
    @wrap(backend, "make_ptx")
    def _(real: Any, own: Any, source: Any, metadata: dict[str, Any], *rest: Any) -> Any:
        ptx, compilation = real(own, source, metadata, *rest), _thread.compilation
        if not compilation or not compilation.flags:
            return ptx
        metadata[METADATA_KEY] = [(it, sorted(arcs)) for it, arcs in compilation.flags]
        metadata[_NOTICE_KEY] = compilation.notice
        head, size, rest_of_ptx = ptx.partition(".address_size 64\n")
        return head + size + flags.declarations(len(compilation.flags)) + rest_of_ptx


def meanings(kernel: Any) -> list[flags.Meaning]:
    """What each flag of a compiled kernel stands for."""
    return [
        (kernels.find(*identity), [(start, end) for start, end in arcs])
        for identity, arcs in getattr(kernel.metadata, METADATA_KEY, [])
    ]


def _follow_loads(compiled_kernel: Any) -> None:
    @wrap(compiled_kernel, "_init_handles")
    def _(real: Any, kernel: Any) -> None:
        if kernel.module:
            return
        real(kernel)
        if notice := getattr(kernel.metadata, _NOTICE_KEY, ""):
            notices.add(f"the kernel `{kernel.name}` {notice}")
        if own := meanings(kernel):
            try:
                flags.attach(kernel.module, kernel.src.fn, own)
            except driver.Error as error:
                notices.add(f"the kernel `{kernel.name}` was not measured: {error}")


def _follow_tuning(autotuner: Any, jit_function: type[Any], tuning: Tuning) -> None:
    @wrap(autotuner, "_bench")
    def _(real: Any, tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        jit = tuner.fn
        while not isinstance(jit, jit_function) and hasattr(jit, "fn"):
            jit = jit.fn
        with tuning(jit):
            return real(tuner, *arguments, **keywords)
