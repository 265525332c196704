"""The controls of the interactive views. Each has a `description` and a `value`."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import ipywidgets
import traitlets

_LABELLED = {"style": {"description_width": "initial"}}

_NUMBER = re.compile(
    r"""(?P<sign>[-+]?)
    (?: (?P<grouped> [1-9]\d{0,2} (?P<mark>[,.'’_ ]) (?:\d{2,3}(?P=mark))* \d{3} )
      | (?P<plain> (?:\d+(?:[.,]\d*)?|[.,]\d+) (?:e\+?\d{1,2})? ) )
    \ ?(?P<unit>[km]?)""",
    re.VERBOSE,
)
_UNITS = {"": 1, "k": 1_000, "m": 1_000_000}


def whole_number(text: str) -> int | None:
    """Reads 100000, 100,000, 100.000, 100 000, 100k and 1e5. None if it is no whole number."""
    found = _NUMBER.fullmatch(unicodedata.normalize("NFKC", text).strip().lower())
    if not found:
        return None
    digits = re.sub(r"\D", "", found["grouped"] or "") or found["plain"].replace(",", ".")
    number = Decimal(found["sign"] + digits) * _UNITS[found["unit"]]
    return int(number) if number == int(number) else None


class Slider(ipywidgets.HBox):  # type: ignore[misc]
    """A slider with a box to type in. It is hidden if it has nowhere to move.

    The box replaces ipywidgets' own readout, which stops reading at the first comma.
    """

    value = traitlets.Int()

    def __init__(self, description: str, value: int, least: int, most: int, step: int = 1) -> None:
        self.description, self.min, self.max = description, least, most
        self.handle = ipywidgets.IntSlider(
            value, least, most, step, description=description, readout=False, **_LABELLED
        )
        self.handle.layout.flex = "1 1 180px"
        self.box = ipywidgets.Text(
            continuous_update=False, placeholder=description, layout={"width": "76px"}
        )
        self.note = ipywidgets.Label(layout={"width": "100%"})
        super().__init__(
            [self.handle, self.box, self.note],
            layout={
                "flex_flow": "row wrap",
                "align_content": "flex-start",
                "width": "404px",
                "margin": "0 16px 0 0",
                "max_width": "100%",
                "display": "none" if least == most else None,
            },
        )
        self.value = min(max(value, least), most)
        self._show()
        self.observe(lambda _change: self._show(), "value")
        self.handle.observe(self._follow, "value")
        self.box.observe(self._read, "value")

    def _nearest_stop(self) -> int:
        """The handle rests only on its steps, but a typed value may lie between them."""
        step: int = self.handle.step
        return self.min + round((self.value - self.min) / step) * step

    def _follow(self, _change: object) -> None:
        if self.handle.value != self._nearest_stop():
            self.value = self.handle.value

    def _read(self, _change: object) -> None:
        number = whole_number(self.box.value)
        if number is not None:
            self.value = min(max(number, self.min), self.max)
        advice = f"Type a whole number from {self.min:,} to {self.max:,}."
        self._show("" if number == self.value else advice)

    def _show(self, note: str = "") -> None:
        self.handle.value = self._nearest_stop()
        self.box.value = f"{self.value:,}"
        self.note.value = note
        self.note.layout.display = None if note else "none"


def switch(description: str, on: bool = True) -> Any:
    layout = {"width": "auto", "margin": "2px 16px 0 2px"}
    return ipywidgets.Checkbox(on, description=description, indent=False, layout=layout)


def choice(description: str, options: Sequence[str], value: str) -> Any:
    return ipywidgets.Dropdown(options=options, value=value, description=description, **_LABELLED)
