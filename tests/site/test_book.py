"""The built book, as files and in Chromium."""

import gzip
import re
import sys
import sysconfig
import tempfile
from functools import cache
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect
from support.browser import chromium_page, needs_chromium

from autograder.course import COURSE, MAP_PAGE, lessons
from autograder.notebooks.assignments import assignments
from autograder.site.book import run_sphinx
from cleanwindow.projects.scratch import write_files

pytestmark = pytest.mark.slow

LESSONS = [f"lessons/{each.id}" for each in lessons()]
ASSIGNMENTS = {f"exercises/{id}/{each.notebook.stem}": each for id, each in assignments().items()}
MANUAL = ["README", "CHANGELOG", *(f"docs/{path.stem}" for path in COURSE.glob("docs/*.md"))]
PAGES = ["index", "course-map", "search", *LESSONS, *ASSIGNMENTS, *MANUAL]


@cache
def parsed(path):
    return BeautifulSoup(path.read_bytes(), "html.parser")


@cache
def ids_in(path):
    return {tag["id"] for tag in parsed(path).select("[id]")}


def test_every_link_is_relative_and_leads_somewhere(site):
    for page in (site / f"{name}.html" for name in PAGES):
        for tag in parsed(page).select("[href], [src]"):
            link = urlsplit(tag.get("href") or tag["src"])
            if link.scheme == "data" or (link.scheme == "https" and tag.name == "a"):
                continue
            assert not (link.scheme or link.netloc or link.path.startswith("/")), (page, tag)
            target = (page.parent / unquote(link.path)).resolve() if link.path else page
            assert target.is_relative_to(site.resolve()), (page, tag)
            if target == site.resolve() / "lab" / "index.html":
                (path,) = parse_qs(link.query)["path"]
                assert path == MAP_PAGE or (COURSE / path).is_file(), (page, tag)
                continue
            assert target.is_file(), (page, tag)
            assert not link.fragment or unquote(link.fragment) in ids_in(target), (page, tag)


@pytest.mark.usefixtures("site_extra")
def test_a_link_to_a_file_with_no_page_becomes_its_text(tmp_path):
    links = "[`loop.py`](cleanwindow/tools/loop.py) [tests](tests/) [a](page.md#cell-id=setup)"
    links += " [b](page.md#cell-id=my-task)"
    pages = {"index.md": f"# Top\n\n{links}", "page.md": "# Page\n\n(my-task)=\n## Task"}
    write_files(tmp_path / "source", pages)
    run_sphinx(tmp_path / "source", tmp_path / "book")
    paragraph = parsed(tmp_path / "book" / "index.html").article.p
    assert paragraph.text == "loop.py tests a b"
    assert [a["href"] for a in paragraph.select("a")] == ["page.html", "page.html#my-task"]


def test_each_notebook_has_its_button_and_each_lesson_its_outputs(site):
    for name in [*LESSONS, *ASSIGNMENTS]:
        article = parsed(site / f"{name}.html").article
        (button,) = article.select("a.button")
        assert button["href"].endswith(f"/lab/index.html?path={name}.ipynb")
        assert bool(article.select(".output")) == (name in LESSONS)
        assert not article.select("details[open]:not(.output *)")


def test_the_navigation_has_every_page_and_marks_the_core_track(site):
    links = {a["href"]: a.text for a in parsed(site / "index.html").select(".sidebar-tree a")}
    assert set(links) == {f"{name}.html" for name in PAGES} - {"index.html", "search.html"}
    marked = [Path(link).stem for link, text in links.items() if "★" in text]
    assert marked == [each.id for each in lessons() if each.core]


def test_assignments_show_starters_and_no_answers(site):
    for name, assignment in ASSIGNMENTS.items():
        text = parsed(site / f"{name}.html").article.text
        assert not re.search("SOLUTION|# starter:|Rubric|model-written answer", text)
        for exercise_id in assignment.exercise_ids:
            assert assignment.starter(exercise_id).strip() in text


def test_no_lesson_shows_a_path_of_this_machine(site):
    folders = [COURSE, sys.prefix, sysconfig.get_path("stdlib"), Path(tempfile.gettempdir(), "tmp")]
    for name in ["index", *LESSONS]:
        text = (site / f"{name}.html").read_text(encoding="utf-8")
        assert [folder for folder in folders if str(folder) in text] == [], name


def test_a_first_visit_to_any_page_is_at_most_500_kb(site):
    compressed = cache(lambda path: len(gzip.compress(path.read_bytes())))
    for page in (site / f"{name}.html" for name in PAGES):
        tags = parsed(page).select("[src], link[rel=stylesheet], link[rel~=icon]")
        links = [urlsplit(tag.get("src") or tag["href"]) for tag in tags]
        files = {(page.parent / link.path).resolve() for link in links if link.scheme != "data"}
        assert sum(map(compressed, {page, *files})) <= 500_000, page


@needs_chromium
def test_reading_on_a_phone_in_the_dark_asks_no_other_host(site_url):
    with chromium_page() as page:
        problems = []

        def only_the_site(route):
            if route.request.url.startswith(site_url):
                return route.continue_()
            problems.append(route.request.url)
            return route.abort()

        page.route("**/*", only_the_site)
        page.on("response", lambda response: response.ok or problems.append(response.url))
        page.on("pageerror", problems.append)
        page.set_viewport_size({"width": 360, "height": 740})
        page.emulate_media(color_scheme="dark")

        for name in ["lessons/03-cost", next(iter(ASSIGNMENTS)), "README", "index"]:
            page.goto(f"{site_url}{name}.html")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, name
            blocks = page.locator(".highlight pre")
            assert blocks.evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)"), (
                name
            )
        expect(page.get_by_text("needs a larger screen")).to_be_visible()

        picture = page.locator(".front-picture")
        for way in ("Inline", "Fake isolation", "Isolated"):
            expect(picture.get_by_text(way, exact=True)).to_be_visible()
        assert picture.get_by_role("img").first.bounding_box()["width"] > 300
        ink = page.evaluate("getComputedStyle(document.body).color")
        assert min(map(int, re.findall(r"\d+", ink))) > 180
        expect(picture.get_by_text("Inline", exact=True)).to_have_css("color", ink)

        page.get_by_role("link", name="Start reading").click()
        answer = page.locator("article details").first
        expect(answer.locator("p").first).to_be_hidden()
        answer.get_by_text("Answer", exact=True).click()
        expect(answer.locator("p").first).to_be_visible()

        page.goto(f"{site_url}search.html?q=compaction")
        expect(page.locator("#search-results a[href*='07-handoffs.html']").first).to_be_visible()
        assert problems == []
