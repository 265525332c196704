"""Test your own dispatcher for leaks, with the tracer that the course's judges use."""

from cleanwindow.messages.markers import Markers, leaked, markers_in
from cleanwindow.testing.main_agent import TASK
from cleanwindow.testing.paths import PATHS
from cleanwindow.testing.probe import LeakProbe

__all__ = ["PATHS", "TASK", "LeakProbe", "Markers", "leaked", "markers_in"]
