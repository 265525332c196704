"""A view with no controls."""

from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class StaticView:
    """A notebook shows `html`, and a terminal `text`."""

    html: str
    text: str

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return self.text
