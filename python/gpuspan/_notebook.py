"""The cell magic %%gpuspan."""

import ast
import html
import importlib
import os
import shlex
import subprocess
import sys
import tempfile
from typing import Any

from . import _agent, _tables

_USAGE = "%%gpuspan takes only -o FILE; give other settings as variables, such as %env GPUSPAN_OPERATORS=1"


class Notebook:
    """Traces the cells of one kernel."""

    def __init__(self) -> None:
        self._agent: _agent.Agent | None = None
        self._cells = 0
        self._tracing = False
        self._sources = tempfile.TemporaryDirectory(prefix="gpuspan-cells-")

    def attach(self) -> _agent.Agent:
        """Starts the agent, unless it has started."""
        if self._agent is None:
            try:
                self._agent = _agent.Agent(_tables.find_command())
            except (_agent.AgentError, OSError) as error:
                raise _usage_error(error) from None
        return self._agent

    def trace(self, shell: Any, line: str, cell: str) -> Any:
        """Runs a cell and shows its page, even if the cell raises. Returns the value of its last expression."""
        output = _parse_output(line)
        if self._tracing:
            raise _usage_error("a cell is being traced already; leave out the inner %%gpuspan")
        self._cells += 1
        name = f"cell-{self._cells}"
        statements, last = self._compile(shell, name, cell)
        agent = self.attach()
        with agent.variables():
            try:
                self._tracing = True
                try:
                    agent.begin(name, output)
                except _agent.AgentError as error:
                    self._tracing = False
                    raise _usage_error(error) from None
                exec(statements, shell.user_global_ns, shell.user_ns)
                return eval(last, shell.user_global_ns, shell.user_ns) if last else None
            finally:
                if self._tracing:
                    self._tracing = False
                    _finish(agent)

    def _compile(self, shell: Any, name: str, cell: str) -> tuple[Any, Any]:
        """Keeps the cell in a file, so that findings can quote its lines. Those have the numbers that the user sees."""
        blank_lines = cell[: len(cell) - len(cell.lstrip())].count("\n")  # IPython drops them.
        source = "# %%gpuspan\n" + "\n" * blank_lines + shell.transform_cell(cell)
        path = os.path.join(self._sources.name, name + ".py")
        os.makedirs(self._sources.name, 0o700, exist_ok=True)  # A cleaner of old files may have removed it.
        with open(path, "w", encoding="utf-8") as file:
            file.write(source)
        tree = shell.transform_ast(shell.compile.ast_parse(source, path))
        last = None
        if tree.body and isinstance(tree.body[-1], ast.Expr):
            last = shell.compile(ast.Expression(tree.body.pop().value), path, "eval")
        return shell.compile(tree, path, "exec"), last


def _usage_error(message: object) -> Exception:
    """Returns an error that IPython shows as one line, without a traceback."""
    error: Exception = importlib.import_module("IPython.core.error").UsageError(str(message))
    return error


def _parse_output(line: str) -> str:
    try:
        words = shlex.split(line, comments=True)
    except ValueError:
        raise _usage_error(_USAGE) from None
    if len(words) == 1 and words[0].startswith("--output="):
        words = words[0].split("=", 1)
    if not words:
        return ""
    if len(words) != 2 or words[0] not in ("-o", "--output") or not words[1]:
        raise _usage_error(_USAGE)
    # The agent does not follow the kernel's working folder, and a percent sign there is no pattern.
    return os.path.join(os.getcwd().replace("%", "%%"), os.path.expanduser(words[1]))


def _finish(agent: _agent.Agent) -> None:
    """Ends the recording and shows it. A failure is only printed, so that the cell's own result stands."""
    try:
        recording, warnings = agent.end()
        for warning in warnings:
            print("gpuspan:", warning, file=sys.stderr)
        if recording:
            _show(recording)
    except (_agent.AgentError, OSError) as error:
        print("gpuspan:", error, file=sys.stderr)


def _show(recording: str) -> None:
    page, text = _report(recording, "--format=html").stdout, _report(recording, "--format=text")
    frame = (
        f'<iframe title="gpuspan" sandbox="allow-scripts" srcdoc="{html.escape(page)}"'
        ' style="width: 100%; height: 800px; border: 0"></iframe>'
        f"<p>The recording is <code>{html.escape(recording)}</code></p>"
    )
    shown = {"text/html": frame, "text/plain": f"{text.stderr}{text.stdout}The recording is {recording}"}
    importlib.import_module("IPython.display").display(shown, raw=True)


def _report(recording: str, format_flag: str) -> subprocess.CompletedProcess[str]:
    command = [_tables.find_command(), "report", format_flag, "--output=-", recording]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode != 0:
        raise _agent.AgentError(result.stderr.strip().removeprefix("gpuspan: ") or f"cannot report on {recording}")
    return result
