"""`python -m autograder.learner DIR` brings the map in a copy of the course up to date."""

import sys
from pathlib import Path

from autograder.course_map import write_page

try:
    write_page(Path(sys.argv[1]), look_for_unsaved=True)
except OSError as error:
    sys.exit(f"cleanwindow: cannot write the course map: {error}")
