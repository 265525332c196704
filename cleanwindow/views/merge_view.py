"""Reports merging: who made each claim, and whether their own tools showed its source."""

from collections.abc import Collection, Mapping

from cleanwindow.messages.wording import counted
from cleanwindow.reports import Report
from cleanwindow.views.controls import switch
from cleanwindow.views.interactive import View
from cleanwindow.views.markup import template

_Rows = list[tuple[str, str, dict[str, bool]]]
"""A source, a claim, and for each subagent that made it, whether it saw the source."""

_PAGE = template("""
<div style="font-size: 15px; margin: 6px 0"><b>{{ headline }}</b></div>
{% set grid = "display: grid; gap: 3px 16px; max-height: 24em; overflow: auto" %}
<div style="{{ grid }}; grid-template-columns: 3fr 3fr 2fr 3fr">
  <b>Source</b><b>Claim</b><b>From</b><b>Status</b>
  {% for source, claim, makers in rows %}
  {% set names %}
  <span title="{{ makers | join(', ') }}">{{ makers | join(", ") | truncate(40) }}</span>
  {% endset %}
  {% if not checked %}
  <span>{{ source }}</span><span>{{ claim }}</span>{{ names }}
  <span style="color: {{ faint }}">not checked</span>
  {% elif true in makers.values() %}
  <span>{{ source }}</span><span>{{ claim }}</span>{{ names }}
  <span><b style="color: {{ good }}">✓</b> a tool showed it</span>
  {% else %}
  <s>{{ source }}</s><s>{{ claim }}</s>{{ names }}
  <b style="color: {{ bad }}">✗ unverified</b>
  {% endif %}
  {% endfor %}
</div>
<div style="{{ grid }}; grid-template-columns: 3fr 3fr 5fr; border-top: 1px solid {{ line }};
  margin-top: 8px; padding-top: 6px">
  <b>Subagent</b><b>Its own confidence</b><b>Not found</b>
  {% for name, report in reports.items() %}
  <span>{{ name }}</span><span>{{ report["confidence"] }}</span>
  <span>{{ report["not_found"] | join("; ") or "–" }}</span>
  {% endfor %}
</div>
""")


def show_merge(reports: Mapping[str, Report], seen: Mapping[str, Collection[str]]) -> View:
    """Draw the reports' findings, and mark those whose source no tool showed.

    The keys of both dicts are the subagents' names. `seen` holds the sources that each one saw.
    """
    piled: _Rows = [
        (finding["source"], finding["claim"], {name: finding["source"] in seen[name]})
        for name, report in reports.items()
        for finding in report["findings"]
    ]
    makers: dict[tuple[str, str], dict[str, bool]] = {}
    for source, claim, maker in piled:
        makers.setdefault((source, claim), {}).update(maker)
    merged: _Rows = [(source, claim, names) for (source, claim), names in makers.items()]

    def headline(rows: _Rows, checked: bool) -> str:
        unverified = sum(not any(names.values()) for _, _, names in rows)
        status = f"{unverified} unverified" if checked else "none checked"
        return f"{counted(len(rows), 'finding')} from {counted(len(reports), 'report')}, {status}"

    def draw(merge: bool, check: bool) -> str:
        rows = merged if merge else piled
        if check:  # The unverified come first, so that a long list cannot hide them.
            rows = sorted(rows, key=lambda row: any(row[2].values()))
        return _PAGE.render(
            rows=rows, reports=reports, checked=check, headline=headline(rows, check)
        )

    lines = [
        f"  {'✓' if any(names.values()) else '✗ unverified:'} {source} {claim} ({', '.join(names)})"
        for source, claim, names in merged
    ]
    text = "\n".join([headline(merged, True), *lines])
    return View(draw, text, merge=switch("Merge duplicates"), check=switch("Check sources"))
