"""Running the programs that build the site."""

import subprocess
from pathlib import Path

from cleanwindow.errors import UserError


def run(purpose: str, *command: str | Path, cwd: Path) -> None:
    """`purpose` completes "Could not ...", for the one line that reports a failure."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        lines = (done.stderr or done.stdout).decode(errors="replace").strip().splitlines()
        errors = [line for line in lines if "error" in line.lower() and ".log" not in line]
        cause = (errors or lines or [f"Exit status {done.returncode}."])[-1]
        raise UserError(f"Could not {purpose}. {cause.strip()}")
