"""One cap for all the live clients of a process.

A request is charged its worst case before it is sent, and corrected once its cost is known. So
whatever interrupts it, from a timeout to an abandoned stream, leaves the cap on the safe side.
"""

import math
import threading
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from cleanwindow.errors import BadArgument
from cleanwindow.live.errors import CapReached

Unit = Literal["dollars", "tokens"]


@dataclass(frozen=True)
class Spending:
    dollars: float
    dollar_cap: float
    tokens: int
    """Of models with no known price only."""
    token_cap: int

    def __repr__(self) -> str:
        return (
            f"${self.dollars:.4f} of ${self.dollar_cap:,.2f}, and {self.tokens:,} of "
            f"{self.token_cap:,} tokens on models with no known price"
        )


class Cap:
    def __init__(self) -> None:
        self.limits: dict[Unit, float] = {"dollars": 1.0, "tokens": 500_000}
        self.used = dict.fromkeys(self.limits, Fraction())
        self.chosen: set[Unit] = set()
        """The limits that the user has set."""
        self._lock = threading.Lock()

    def require_chosen_for(self, model: str) -> None:
        """No default number of tokens is safe for a model that may have any price."""
        if "tokens" not in self.chosen:
            raise CapReached(
                f"Not sent: this server may charge for {model!r}, which has no known price, so the "
                "cap in dollars cannot hold it. Look up its price, then allow it some tokens with "
                "cleanwindow.live.set_cap(tokens=...)."
            )

    def charge(self, unit: Unit, amount: float) -> None:
        with self._lock:
            if self.used[unit] + Fraction(amount) > self.limits[unit]:
                raise CapReached(self._refusal(unit, amount))
            self.used[unit] += Fraction(amount)

    def correct(self, unit: Unit, charged: float, actual: float) -> None:
        with self._lock:
            self.used[unit] += Fraction(actual) - Fraction(charged)

    def _refusal(self, unit: Unit, amount: float) -> str:
        show = "${:,.4f}".format if unit == "dollars" else "{:,.0f} tokens".format
        why = "" if unit == "dollars" else " (the model has no known price)"
        return (
            f"Not sent: this request could cost {show(amount)}{why}, and "
            f"{show(float(self.used[unit]))} of the cap of {show(self.limits[unit])} is spent or "
            f"held for other requests. To allow more, call cleanwindow.live.set_cap({unit}=...)."
        )


CAP = Cap()


def set_cap(*, dollars: float | None = None, tokens: int | None = None) -> Spending:
    """Set the total that this kernel may spend. What it has spent so far still counts."""
    asked: dict[Unit, float | None] = {"dollars": dollars, "tokens": tokens}
    limits = {unit: limit for unit, limit in asked.items() if limit is not None}
    if not all(0 <= limit < math.inf for limit in limits.values()):
        raise BadArgument("A cap is a finite number, 0 or more.")
    CAP.limits |= limits
    CAP.chosen.update(limits)
    return spending()


def spending() -> Spending:
    """What counts against the cap now. Unfinished requests count at their worst case."""
    used, limits = CAP.used, CAP.limits
    return Spending(
        float(used["dollars"]), limits["dollars"], int(used["tokens"]), int(limits["tokens"])
    )
