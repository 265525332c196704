"""Notebooks as a learner might hand them in, made from the released 02-isolation."""

import json
import time
from contextlib import suppress

import psutil

from autograder.notebooks.assignments import assignments, source_of
from support.bank import solution_of

ASSIGNMENT = "02-isolation"
FLAGSHIP, LAST = "fake-isolation", "leak-hunt"
RIGHT = solution_of(FLAGSHIP)
STARTER = assignments()[ASSIGNMENT].starter(FLAGSHIP)


def code(source):
    return {"cell_type": "code", "metadata": {}, "source": source, "outputs": []}


class Notebook:
    """Solved, until it is edited. Each edit returns the notebook."""

    def __init__(self, assignment=ASSIGNMENT):
        path = assignments()[assignment].notebook
        self.json = json.loads(path.read_bytes())
        self.cells = self.json["cells"]

    def index(self, name):
        return [cell.get("id") for cell in self.cells].index(name)

    def write(self, name, source):
        self.cells[self.index(name)]["source"] = source
        return self

    def add_below(self, name, *sources):
        below = self.index(name) + 1
        self.cells[below:below] = map(code, sources)
        return self

    def duplicate(self, name, source=None):
        cell = self.cells[self.index(name)]
        copy = {**cell, "id": "copy", "source": source or source_of(cell)}
        self.cells.insert(self.index(name) + 1, copy)
        return self

    def turn_into(self, cell_type, name):
        self.cells[self.index(name)]["cell_type"] = cell_type
        return self

    def delete(self, *names):
        for name in names:
            del self.cells[self.index(name)]
        return self

    def strip(self):
        self.json["metadata"] = {}
        for cell in self.cells:
            cell["metadata"] = {}
            cell.pop("id", None)
        return self

    def save(self, folder, name="work.ipynb", encoding="utf-8"):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(self.json, indent=1), encoding=encoding)
        return path


def survivors(pids):
    """Those of the processes that are still running after a fair wait."""

    def is_running(pid):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

    for _ in range(200):
        if not (pids := list(filter(is_running, pids))):
            break
        time.sleep(0.05)
    return pids
