"""What connects a course folder to this package: its nbgrader settings."""

import json
from contextlib import chdir

from nbgrader.apps import NbGrader
from traitlets.config import Config

from autograder.classroom.course import Course, read_record
from autograder.errors import UserError
from autograder.judging.attempts import describe
from autograder.release import RELEASE_PREPROCESSORS
from cleanwindow.files import write_whole

_PREPROCESSOR_LINES = "\n".join(f'    "{name}",' for name in RELEASE_PREPROCESSORS)

_GUARD = {
    "exporter_class": "autograder.classroom.plugins.AutogradeExporter",
    # These run only if nbgrader has stopped calling that exporter.
    "sanitize_preprocessors": ["autograder.classroom.plugins.Refuse"],
    "autograde_preprocessors": ["autograder.classroom.plugins.Refuse"],
}
"""For nbgrader_config.json, which nbgrader reads even after an error in nbgrader_config.py."""

_SETTINGS = {
    "GenerateAssignment.preprocessors": f"[\n{_PREPROCESSOR_LINES}\n]",
    "GenerateFeedback.exporter_class": '"autograder.classroom.plugins.FeedbackExporter"',
    "ExportApp.plugin_class": '"autograder.classroom.grades.GradesExport"',
    "ExchangeFactory.collect": '"autograder.classroom.plugins.Collect"',
}
_LINES = {name: f"c.{name} = {value}" for name, value in _SETTINGS.items()}

_CONFIG_TEXT = """\
# If this file raises an error, nbgrader logs it and goes on without these settings, so name
# classes in strings and import nothing. `autograder grade` stops at any error here.
# Keep nbgrader_config.json too: it is what makes `nbgrader autograde` confine students' code.
c = get_config()  # noqa: F821

{}

# Your own settings go below. For example:
# c.CourseDirectory.course_id = "agents-101"  # needed by nbgrader's exchange
# c.LateSubmissionPlugin.penalty_method = "zero"
""".format("\n".join(_LINES.values()))


def write_settings(course: Course) -> list[str]:
    """Writes the files that are missing, and returns a warning about each that lacks something."""
    if not course.config_file.exists():
        write_whole(course.config_file, _CONFIG_TEXT.encode())
    if not course.guard_file.exists():
        write_whole(course.guard_file, json.dumps({"Autograde": _GUARD}, indent=1).encode())
    warnings = []
    theirs = course.config_file.read_text(encoding="utf-8", errors="replace")
    if lacking := [line for name, line in _LINES.items() if name not in theirs]:
        warnings += [
            "Your nbgrader_config.py was kept, but lacks settings that nbgrader's own commands "
            "need. Add:",
            *lacking,
        ]
    if not update_guard(course):
        warnings.append(
            "Your nbgrader_config.json was kept, so `nbgrader autograde` runs students' code "
            "unconfined. Move its settings to nbgrader_config.py, delete it, and run this again."
        )
    return warnings


def update_guard(course: Course) -> bool:
    """Completes the guard that an earlier version wrote. False if the folder has none of ours."""
    settings = read_record(course.guard_file)
    autograde = settings.get("Autograde", {})
    if autograde.get("exporter_class") != _GUARD["exporter_class"]:
        return False
    if autograde | _GUARD != autograde:
        settings["Autograde"] = autograde | _GUARD
        write_whole(course.guard_file, json.dumps(settings, indent=1).encode())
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
