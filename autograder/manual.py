"""The pages of the manual that go with a set of lessons, and links to what is left behind."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

_CODE_OR_LINK = re.compile(
    r"""(?P<ticks>`+) .+? (?P=ticks)
    | !?\[(?P<text>[^\[\]]*)\]
      \( \s* (?: <(?P<wrapped>[^<>]*)> | (?P<bare>[^()\s]*) ) (?:\s+["'][^()]*)? \)""",
    re.DOTALL | re.VERBOSE,
)
_ON_THE_WEB = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_TARGET = re.compile(r"\]\(([^()\s#]+)")


def manual_for(course: Path, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """What `files` link to in docs/, directly or through other pages. All are by their paths."""
    pages: dict[str, bytes] = {}
    unread = list(files.items())
    while unread:
        for path in _linked_from(*unread.pop()):
            if path.startswith("docs/") and path not in pages and (course / path).is_file():
                pages[path] = (course / path).read_bytes()
                unread.append((path, pages[path]))
    for path, content in pages.items():
        if path.endswith(".md"):
            pages[path] = without_dead_links(path, content.decode(), {*files, *pages}).encode()
    return pages


def without_dead_links(name: str, markdown: str, present: Collection[str]) -> str:
    """A link from the file `name` to a file that is not present becomes its text."""

    def kept_or_plain(found: re.Match[str]) -> str:
        target = re.split(r"[#?]", found["wrapped"] or found["bare"] or "")[0]
        if not target or _ON_THE_WEB.match(target) or _path_of(target, name) in present:
            return found[0]
        return found["text"]

    return _CODE_OR_LINK.sub(kept_or_plain, markdown)


def _linked_from(name: str, content: bytes) -> Iterator[str]:
    for target in _TARGET.findall(content.decode(errors="replace")):
        yield _path_of(target, name)


def _path_of(target: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(target)))
