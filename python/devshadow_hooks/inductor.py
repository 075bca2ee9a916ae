"""All that touches PyTorch: measuring the user's kernels under `torch.compile`."""

import sys
from typing import Any

from .imports import when_imported, wrap
from .triton_compiler import Tuning


def install(tuning: Tuning) -> None:
    when_imported("torch.compiler.config", _keep_caches_apart)
    when_imported("torch._inductor.config", _compile_here)
    when_imported("torch._inductor.runtime.triton_heuristics", lambda: _follow_tuning(tuning))


def _keep_caches_apart() -> None:
    """A cached graph brings its compiled kernels with it."""
    config: Any = sys.modules["torch.compiler.config"]
    if hasattr(config, "cache_key_tag"):
        config.cache_key_tag += "devshadow"


def _compile_here() -> None:
    """Coverage does not run in Inductor's workers, and its own launcher hides a kernel's module."""
    config: Any = sys.modules["torch._inductor.config"]
    config.compile_threads = 1
    if hasattr(config, "static_launch_user_defined_triton_kernels"):
        config.static_launch_user_defined_triton_kernels = False


def _follow_tuning(tuning: Tuning) -> None:
    tuner = getattr(sys.modules["torch._inductor.runtime.triton_heuristics"], "CachingAutotuner", 0)
    if not hasattr(tuner, "bench"):
        return

    @wrap(tuner, "bench")
    def _(real: Any, own: Any, *arguments: Any, **keywords: Any) -> Any:
        with tuning(own.fn):
            return real(own, *arguments, **keywords)
