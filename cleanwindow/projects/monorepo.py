"""The capstone's repository: services generated from a seed, so that every call in it is known."""

import random

from cleanwindow.messages.markers import Markers

WINDOW = 12_000
"""Room for the work on a few services, and nowhere near all of them."""

_SERVICES = (
    *("accounts", "ads", "auctions", "billing", "bookings", "bundles", "cart", "checkout"),
    *("coupons", "credit", "customs", "deposits", "donations", "fraud", "gifts", "hotels"),
    *("invoices", "kiosk", "loans", "loyalty", "orders", "parking", "payouts", "refunds"),
    *("renewals", "rentals", "shipping", "tax", "tickets", "wallet"),
)
_RETIRED = ("charge_card", "take_payment", "bill_customer", "debit_account")
_MODULES = ("api", "jobs", "views", "events", "admin", "hooks")
_FUNCTIONS = ("open_order", "close_order", "renew_plan", "settle_fee", "split_bill", "add_extra")
_STEPS = ("rounded", "clamped", "with_tax", "in_cents", "less_credit")
_LINES_A_FUNCTION = 9


class Monorepo:
    """Every tenth service has no call of the function `name`, and each of the others has three.

    `calls` maps each path:line to the claim that is true of it. Each line of a function's body
    holds a marker, so that tool output can be told from a report.
    """

    def __init__(self, seed: int, size: int = 25) -> None:
        self.seed = seed
        self._random, self._markers = random.Random(f"monorepo {seed} {size}"), Markers(seed)
        self.name = self._random.choice(_RETIRED)
        self.job = f"We are retiring `{self.name}`. Every call of it must move to the new library."
        self.services = sorted(f"{name}/" for name in self._random.sample(_SERVICES, size))
        self.files: dict[str, str] = {}
        self.calls: dict[str, str] = {}
        for index, service in enumerate(self.services):
            first, second = (f"{service}{name}.py" for name in self._random.sample(_MODULES, 2))
            call, comment = f"paylib.{self.name}(total)", f"# Too early for {self.name}(total)."
            if index % 10 == 4:
                self._write(first, ["", "", ""])
            else:
                self._write(first, ["", call, call])
                self._write(second, [comment, "", call])

    def _write(self, path: str, planted: list[str]) -> None:
        """One function for each of `planted`, which is a line to put somewhere in its body."""
        lines = ["import paylib"]
        functions = self._random.sample(_FUNCTIONS, len(planted))
        for function, line in zip(functions, planted, strict=True):
            lines += ["", f"def {function}(order, total):"]
            steps = self._random.choices(_STEPS, k=_LINES_A_FUNCTION)
            body = [f"total = paylib.{step}(order, total)" for step in steps]
            if line:
                body[place := self._random.randrange(len(body))] = line
                if not line.startswith("#"):
                    self.calls[f"{path}:{len(lines) + place + 1}"] = claim(self.name, function)
            lines += [f"    {each}  # {self._markers.new()}" for each in body]
        self.files[path] = "\n".join(lines) + "\n"


def claim(name: str, function: str) -> str:
    return f"calls {name} in {function}"


def service_of(source: str) -> str:
    return source.partition("/")[0] + "/"
