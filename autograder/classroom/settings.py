"""What connects a course folder to this package: its nbgrader settings."""

import json
from contextlib import chdir

from nbgrader.apps import NbGrader
from traitlets.config import Config

from autograder.classroom.course import Course, read_record, write_record
from autograder.files import write_whole
from autograder.judging.wording import describe
from autograder.release import RELEASE_PREPROCESSORS
from cleanwindow.errors import UserError
from cleanwindow.messages import Json

_PLUGINS = "autograder.classroom.plugins"
_GUARD: dict[str, Json] = {
    "Autograde": {
        "exporter_class": f"{_PLUGINS}.AutogradeExporter",
        # These run only if nbgrader has stopped calling that exporter.
        "sanitize_preprocessors": [f"{_PLUGINS}.Refuse"],
        "autograde_preprocessors": [f"{_PLUGINS}.Refuse"],
    },
    "GenerateFeedback": {"exporter_class": f"{_PLUGINS}.FeedbackExporter"},
    "HTMLExporter": {"preprocessors": [f"{_PLUGINS}.Formgrader"]},
    "ExportApp": {"plugin_class": "autograder.classroom.grades.GradesExport"},
    "ExchangeFactory": {"collect": f"{_PLUGINS}.Collect"},
}
"""For nbgrader_config.json, which nbgrader reads even after an error in nbgrader_config.py."""

_RELEASE = "c.GenerateAssignment.preprocessors"
_RELEASE_SETTING = f"{_RELEASE} = {json.dumps(RELEASE_PREPROCESSORS, indent=4)}"

_CONFIG_TEXT = f"""\
# If this file raises an error, nbgrader logs it and goes on without these settings, so name
# classes in strings and import nothing. `autograder grade` stops at any error here.
# Keep nbgrader_config.json too: it is what makes `nbgrader autograde` confine students' code.
c = get_config()  # noqa: F821

{_RELEASE_SETTING}

# Your own settings go below. For example:
# c.CourseDirectory.course_id = "agents-101"  # needed by nbgrader's exchange
# c.LateSubmissionPlugin.penalty_method = "zero"
"""


def write_settings(course: Course) -> list[str]:
    """Writes the files that are missing, and returns a warning about each that lacks something."""
    if not course.config_file.exists():
        write_whole(course.config_file, _CONFIG_TEXT.encode())
    if not course.guard_file.exists():
        write_record(course.guard_file, _GUARD)
    warnings = []
    if _RELEASE.encode() not in course.config_file.read_bytes():
        warnings += [
            "Your nbgrader_config.py was kept, but lacks settings that nbgrader's own commands "
            "need. Add:",
            _RELEASE_SETTING,
        ]
    if not update_guard(course):
        warnings.append(
            "Your nbgrader_config.json was kept, so `nbgrader autograde` runs students' code "
            "unconfined, and the formgrader shows no rubrics. Move its settings to "
            "nbgrader_config.py, delete it, and run this again."
        )
    return warnings


def update_guard(course: Course) -> bool:
    """Completes the guard that an earlier version wrote. False if the folder has none of ours."""
    settings = read_record(course.guard_file)
    if settings.get("Autograde", {}).get("exporter_class") != _GUARD["Autograde"]["exporter_class"]:
        return False
    complete = settings | {name: settings.get(name, {}) | ours for name, ours in _GUARD.items()}
    if complete != settings:
        write_record(course.guard_file, complete)
    return True


def nbgrader_config(course: Course) -> Config:
    """What nbgrader's own commands would read here, late penalties included."""
    app = NbGrader(raise_config_file_errors=True)
    with chdir(course.root):
        app.init_syspath()
        try:
            app.load_config_file()
        except Exception as error:
            cause = ". ".join(describe(error).splitlines())
            raise UserError(f"nbgrader's settings have an error. {cause}") from error
    config: Config = app.config
    return config
