"""The wheel, installed in an environment of its own and used far from the checkout."""

import json
import site
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

from autograder.course import COURSE, lessons


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_copies_the_course_and_grades_it(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=COURSE)
    venv.create(tmp_path / "env", symlinks=sys.platform != "win32")
    scripts = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    python, wheel = next(scripts.glob("python*")), next(tmp_path.glob("*.whl"))
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-deps", "--no-index", wheel, cwd=tmp_path)
    packages = next((tmp_path / "env").rglob("site-packages"))
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))

    where = "import autograder.course as m; print(m.COURSE)"
    assert Path(run(python, "-c", where, cwd=tmp_path).strip()).is_relative_to(packages.resolve())
    for name in ("README.md", "CHANGELOG.md", "docs/site.md", "docs/three-ways.png"):
        assert (packages / "cleanwindow" / "course" / name).exists()  # The site's manual.
    run(scripts / "cleanwindow", "mine", "--copy-only", cwd=tmp_path)
    assigned = [lesson for lesson in lessons() if lesson.exercises]
    assert len(list(tmp_path.glob("mine/*/**/*.ipynb"))) == len(lessons()) + 2 * len(assigned)

    graded = run(
        scripts / "autograder", "check", f"mine/{assigned[0].solution}", "--json", cwd=tmp_path
    )
    statuses = {each["exercise"]: each["status"] for each in json.loads(graded)["results"]}
    assert statuses == dict.fromkeys(assigned[0].exercise_ids, "passed")

    project = tomllib.loads((COURSE / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for command in project["scripts"]:
        assert run(scripts / command, "--version", cwd=tmp_path).strip() == project["version"]
