"""JupyterLab as a learner gets it. Every setting here holds for this one server alone."""

import os
import shlex
import sysconfig
from pathlib import Path
from typing import Any

from autograder.learner.copying import handout_page
from autograder.learner.course_map import write_page
from autograder.learner.progress import STATE_FOLDER

_HERE = Path(__file__).parent


def open_jupyterlab(folder: Path, page: str, port: int | None, *, browser: bool) -> None:
    from jupyterlab.labapp import LabApp

    os.chdir(folder)
    # Terminals and `!` cells find the course's commands, though its environment is not activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    settings = [
        "--ServerApp.ip=127.0.0.1",
        "--ServerApp.allow_root=True",
        f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/lab/tree/{page}",
        f"--LabApp.app_settings_dir={_HERE / 'settings'}",
        f"--LabApp.extra_labextensions_path={_HERE / 'extensions'}",
        f"--LabApp.workspaces_dir={folder / STATE_FOLDER / 'workspaces'}",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        f"--ServerApp.jpserver_extensions={__name__}=True",
        *(
            f"--ServerApp.jpserver_extensions=nbgrader.server_extensions.{name}=False"
            for name in ("assignment_list", "course_list", "formgrader", "validate_assignment")
        ),
        *([] if port is None else [f"--ServerApp.port={port}"]),
        *([] if browser else ["--no-browser"]),
    ]
    if os.name == "posix":
        # Unless the shell is named, Jupyter may start a login shell, which resets PATH.
        shell = shlex.quote(os.environ.get("SHELL") or "sh")
        settings.append(f"--ServerApp.terminado_settings=shell_command={shell}")
    LabApp.launch_instance(settings)  # type: ignore[no-untyped-call]


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    """Saving a notebook can put a kept answer back, or lose one, and the map says which are out."""
    folder = Path(server.root_dir)

    def update_map(model: dict[str, Any], **_: object) -> None:
        if model["type"] == "notebook":
            try:
                write_page(folder)
            except Exception as error:  # Or Jupyter would say that the notebook was not saved.
                server.log.warning("Cannot write the course map: %s", error)

    if not handout_page(folder):
        server.contents_manager.register_post_save_hook(update_map)
