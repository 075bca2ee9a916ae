"""Failing a test for its findings, and reading its kernels' flags before the next can lose them."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Generator
from typing import Any

import pytest

# The run-time library adds each report to this file, and an empty line when it starts to check.
_REPORTS_VARIABLE = "DEVSHADOW_REPORTS"

_NOTICES_KEY = "devshadow_notices"


def pytest_configure(config: pytest.Config) -> None:
    if sys.version_info >= (3, 10):  # noqa: UP036
        config.pluginmanager.register(_Session(), "devshadow-session")


class _Session:
    def __init__(self) -> None:
        self._reports = tempfile.NamedTemporaryFile("rb", prefix="devshadow-")  # noqa: SIM115
        self._notices: list[str] = []
        # The test in which a kernel has faulted.
        self._faulty: str | None = None
        # Unlike `os.environ`, this shows to no test, and stays when one restores the environment.
        os.putenv(_REPORTS_VARIABLE, self._reports.name)

    def pytest_unconfigure(self) -> None:
        os.unsetenv(_REPORTS_VARIABLE)
        self._reports.close()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        if measurement := sys.modules.get(f"{__package__}.measurement"):
            measurement.collect(item.nodeid)
        earlier = self._faulty
        findings = self._take_findings(item.nodeid)
        report: pytest.TestReport = (yield).get_result()
        if findings:
            if report.failed:
                report.sections.append(("The test's own failure", report.longreprtext))
            report.outcome, report.longrepr = "failed", findings
            vars(report).pop("wasxfail", None)
        elif report.failed and earlier and earlier != item.nodeid:
            why = f"This process cannot use the GPU since a kernel's fault in {earlier}."
            report.sections.append(("devshadow", why))

    def _take_findings(self, test: str) -> str:
        # A test may have replaced the functions of `os`, so only the open file is asked.
        reports = self._reports.read()
        if not self._reports.tell():
            return ""
        from . import driver

        # A kernel reports before it ends, but the test need not have waited for it.
        try:
            for context in driver.active_contexts():
                with driver.within(context):
                    driver.wait_for_context()
        except driver.Error as error:
            if error.status != driver.IS_CAPTURING:
                self._faulty = self._faulty or test
        return (reports + self._reports.read()).decode(errors="replace").strip()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if notices := sys.modules.get(f"{__package__}.notices"):
            self._notices += notices.take()
        getattr(session.config, "workeroutput", {})[_NOTICES_KEY] = self._notices

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._notices += getattr(node, "workeroutput", {}).get(_NOTICES_KEY, [])

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._notices:
            terminalreporter.section("devshadow")
        for text in dict.fromkeys(self._notices):
            terminalreporter.line(text)
