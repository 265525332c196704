"""The subagent in learners' saved copies of the first release's lesson 4, which import it.

Do not use it to teach wording. It reacts to five things, whatever the words around them say:

- A name in backticks: it searches for calls of it.
- A folder, with its closing slash: it searches there, one folder a turn.
- A file: it reads that first, and searches for the names in backticks there too.
- A number: it goes on until it has that many calls, reading file after file if the searches fall
  short. With no number, the first search that finds anything is enough.
- `path:line`: it answers in that form, and otherwise in prose.
"""

import re
from dataclasses import replace

from cleanwindow.messages.request import Request
from cleanwindow.mock.script import Call, Reply
from cleanwindow.scripts.explorer import names_in
from cleanwindow.scripts.jobs import Job, in_prose, job_in, results_of, still_to_make

_FILE = re.compile(r"(?<![\w/.-])[\w/.-]+\.(?:md|txt|py)\b")
_NUMBER = re.compile(r"(?<!\S)\d{1,9}(?=[.,;]?(?:\s|$))")


def surveyor(request: Request) -> Reply:
    brief = request.instructions
    sources = [Call("read_file", {"path": path}) for path in dict.fromkeys(_FILE.findall(brief))]
    if unread := still_to_make(sources, request):
        return Reply(calls=unread, thinking="The brief names something to read first.")
    read = [result.text for result in results_of(sources, request) if not result.is_error]
    job = replace(job_in(brief), names=names_in("\n".join([brief, *read])))
    if not job.names:
        return Reply("I was not told what to look for.")

    matches = job.matches(request)
    wanted = max(map(int, _NUMBER.findall(brief)), default=None)
    if len(matches) < (wanted or 1):
        steps = job.searches + (_browsing(job, request) if wanted else [])
        if calls := still_to_make(steps, request)[:1]:
            return Reply(calls=calls, thinking=f"I have {len(matches)} so far.")
    if "path:line" in brief:
        return Reply("\n".join(f"{match.path}:{match.line}" for match in matches) or "None.")
    return Reply(in_prose(matches))


def _browsing(job: Job, request: Request) -> list[Call]:
    listings = [Call("list_files", {"path": folder}) for folder in job.folders]
    listed = "\n".join(each.text for each in results_of(listings, request) if not each.is_error)
    return listings + [Call("read_file", {"path": path}) for path in _FILE.findall(listed)]
