"""The frame of every interactive view: controls above, and a picture that follows them.

A widget dies with its kernel, so a view is shown as two outputs: the widget, and then its picture
as plain HTML, which the notebook saves. Only one of the two is ever visible.
"""

from collections.abc import Callable
from typing import Any

import ipywidgets
from IPython.display import DisplayHandle, display
from markupsafe import Markup

from cleanwindow.views.markup import template
from cleanwindow.views.static import StaticView

# An untrusted notebook drops this style. It draws no widgets either, so the saved picture shows.
_SAVED = template("""
{% set output = ".jp-OutputArea-child" %}
{% set live = ".clean-window-live:not(.jupyter-widgets-disconnected)" %}
<style>
{{ output }}:has(+ {{ output }} .clean-window-saved):not(:has({{ live }})),
{{ output }}:has({{ live }}) + {{ output }}:has(.clean-window-saved) { display: none }
{# The arrow that ipywidgets draws is black in every theme. #}
.clean-window-live .widget-dropdown > select { appearance: auto; background-image: none }
</style>
<div class="clean-window-saved">
  {% if settings %}
  <div style="color: {{ faint }}">
    {{ settings | join(" · ") }}.
    <i class="clean-window-rerun">
      Run this cell to use the controls. After a restart, run the cells above it first.
    </i>
  </div>
  {% endif %}
  {{ picture }}
</div>
""")


class View(ipywidgets.VBox):  # type: ignore[misc]
    """`draw` takes the controls' values by name and returns HTML. `text` is for terminals."""

    def __init__(self, draw: Callable[..., str], text: str, **controls: Any) -> None:
        self.controls = controls
        self.picture = ipywidgets.HTML()
        self._draw = draw
        self._text = text
        self._saved_outputs: list[DisplayHandle] = []
        for control in controls.values():
            control.observe(self._redraw, "value")
        self._redraw()
        layout = {"flex_flow": "row wrap", "max_width": "900px"}
        super().__init__([ipywidgets.HBox(list(controls.values()), layout=layout), self.picture])
        self.add_class("clean-window-live")

    def _redraw(self, _change: object = None) -> None:
        values = {name: control.value for name, control in self.controls.items()}
        # A widget would grow to fit a long line, and push the rest of the picture out of sight.
        self.picture.value = f'<div style="contain: inline-size">{self._draw(**values)}</div>'
        for output in self._saved_outputs:
            output.update(self._saved())  # type: ignore[no-untyped-call]

    def _saved(self) -> StaticView:
        shown = [each for each in self.controls.values() if each.layout.display != "none"]
        settings = [f"{each.description}: {_in_words(each.value)}" for each in shown]
        html = _SAVED.render(settings=settings, picture=Markup(self.picture.value))
        return StaticView(html, self._text)

    def _ipython_display_(self) -> None:
        display(self._repr_mimebundle_() | {"text/plain": ""}, raw=True)  # type: ignore[no-untyped-call]
        self._saved_outputs.append(display(self._saved(), display_id=True))  # type: ignore[no-untyped-call]

    def __repr__(self) -> str:
        return self._text


def _in_words(value: bool | int | str) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:,}" if isinstance(value, int) else value
