"""What a first visit to the site costs. Run `python benchmarks/site.py [DIR]`.

DIR is a site that you have built. Without it, one is built first. Times are medians. The cold
one is also given as a ratio to `python -c "import anthropic"`, and the other as a ratio to it.
"""

import gzip
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.lite import BrowserLab, browser_lab, static_host

from autograder.course import lessons

FIRST = lessons()[0]
VISITS = 3
SECONDS_OF_READING = 30


def compressed(files: list[str]) -> int:
    return sum(len(gzip.compress(Path(file).read_bytes(), 6)) for file in files)


def import_seconds() -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import anthropic"], check=True)
    return time.perf_counter() - start


def pass_the_first_check(lab: BrowserLab) -> None:
    """Runs the first lesson from the top, as soon as it can be run."""
    expect(lab.page.get_by_role("contentinfo")).to_contain_text("(ipykernel)")
    lab.menu("Run", "Run All Cells")
    lab.page.wait_for_function(
        "passed => JSON.stringify(jupyterapp.shell.currentWidget.model.toJSON()).includes(passed)",
        arg=f"✓ {FIRST.practice[0]}",
        polling=100,
    )


def cold_visit(site: Path) -> tuple[float, int]:
    """A new browser goes straight to the lab."""
    with static_host(site) as (url, sent), browser_lab() as lab:
        start = time.perf_counter()
        lab.visit(url, FIRST.notebook)
        pass_the_first_check(lab)
        return time.perf_counter() - start, compressed(sent)


def visit_after_reading(site: Path) -> float:
    """A new browser shows the lesson's page first. The time starts at the run button."""
    with static_host(site) as (url, _), browser_lab() as tab:
        tab.page.goto(f"{url}lessons/{FIRST.id}.html")
        tab.page.wait_for_timeout(SECONDS_OF_READING * 1000)
        start = time.perf_counter()
        pass_the_first_check(tab.press_run_button())
        return time.perf_counter() - start


def largest_page(site: Path) -> tuple[int, str]:
    """With all that it loads on a phone, which starts no Python, and nothing cached."""
    sizes = []
    pages = [site.glob(f"{folder}*.html") for folder in ("", "lessons/", "exercises/**/", "docs/")]
    with static_host(site) as (url, sent), browser_lab() as lab:
        lab.page.set_viewport_size({"width": 360, "height": 740})
        lab.page.route("**", lambda route: route.continue_())  # This turns the cache off.
        for path in (path.relative_to(site).as_posix() for each in pages for path in each):
            sent.clear()
            lab.page.goto(url + path, wait_until="networkidle")
            sizes.append((compressed(sent), path))
    return max(sizes)


def measure(site: Path) -> None:
    size, page = largest_page(site)
    print(f"largest book page, compressed  {size / 1e3:6.0f} kB  (at most 500)  {page}", flush=True)
    import_seconds()  # The first may have to compile.
    rounds = [
        (import_seconds(), *cold_visit(site), visit_after_reading(site)) for _ in range(VISITS)
    ]
    unit, taken, fetched, warm = map(statistics.median, zip(*rounds, strict=True))
    print(f"first visit, compressed        {fetched / 1e6:6.1f} MB  (at most 20)")
    print(f"import anthropic               {unit:6.1f} s")
    print(f"cold page to a passed check    {taken:6.1f} s   {taken / unit:.1f}×  (at most 8×)")
    print(
        f"the same, after reading        {warm:6.1f} s   {warm / taken:.2f} of cold  (at most 0.5)"
    )


def main() -> None:
    if sys.argv[1:]:
        measure(Path(sys.argv[1]).resolve())
        return
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "autograder", "site", folder], check=True)
        measure(Path(folder))


if __name__ == "__main__":
    main()
