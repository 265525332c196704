"""What connects a course folder to this package: the text of its nbgrader settings."""

import json

from autograder.release import RELEASE_PREPROCESSORS

_PREPROCESSOR_LINES = "\n".join(f'    "{name}",' for name in RELEASE_PREPROCESSORS)

GUARD_TEXT = json.dumps(
    {"Autograde": {"exporter_class": "autograder.classroom.plugins.AutogradeExporter"}}, indent=1
)
"""For nbgrader_config.json, which nbgrader reads even after an error in nbgrader_config.py."""

CONFIG_TEXT = f"""\
# If this file raises an error, nbgrader logs it and goes on without these settings, so name
# classes in strings and import nothing. `autograder grade` stops at any error here.
# Keep nbgrader_config.json too: it is what makes `nbgrader autograde` confine students' code.
c = get_config()  # noqa: F821

c.GenerateAssignment.preprocessors = [
{_PREPROCESSOR_LINES}
]
c.GenerateFeedback.exporter_class = "autograder.classroom.plugins.FeedbackExporter"
c.GenerateFeedback.force = True
c.ExportApp.plugin_class = "autograder.classroom.grades.GradesExport"

# Your own settings go below. For example:
# c.CourseDirectory.course_id = "agents-101"  # needed by nbgrader's exchange
# c.LateSubmissionPlugin.penalty_method = "zero"
"""
