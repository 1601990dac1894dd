"""Fresh interpreters, for what happens once in a process."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def run_script(code: str, **environment: str) -> str:
    command, variables = [sys.executable, "-c", code], os.environ | environment
    return subprocess.run(
        command, env=variables, stdout=subprocess.PIPE, text=True, check=True, timeout=300
    ).stdout


def call_afresh(function: Callable[..., Any], *arguments: str, **environment: str) -> Any:
    # The checkout goes last on the path, or it would hide the commit that asv installed.
    code = (
        f"import json, sys; sys.path.append({str(Path(__file__).parents[2])!r})\n"
        f"from {function.__module__} import {function.__name__} as function\n"
        f"print(json.dumps(function(*{arguments!r})))"
    )
    return json.loads(run_script(code, **environment))
