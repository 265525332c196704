"""A made-up project, small enough that the right answer to a search of it is known.

It calls one function of a payment library under three names.
"""

from cleanwindow.projects.scratch import MemoryToolbox

_MODULE = '''\
"""One step in the life of an order."""

from {library} import {function}


def handle(order):
    if order.total <= 0:
        raise ValueError("An order needs a positive total.")
    receipt = {function}(order.customer, order.total)
    order.history.append(receipt)
    return receipt
'''
_LINE_OF_THE_CALL = 9

_PAYING = {
    "checkout/cart.py": "charge_card",
    "checkout/express.py": "take_payment",
    "billing/overdue.py": "bill_customer",
    "billing/renewals.py": "charge_card",
    "returns/exchange.py": "charge_card",
    "returns/restock.py": "take_payment",
    "vendor/kiosk.py": "charge_card",
    "vendor/till.py": "charge_card",
}
_NOT_PAYING = ("checkout/thanks.py", "billing/reminder.py", "returns/label.py", "search/alerts.py")

OUR_CALLS = tuple(
    f"{path}:{_LINE_OF_THE_CALL}" for path in _PAYING if not path.startswith("vendor/")
)
"""Every call of the function outside vendor/, as path:line."""


def shop_tools() -> MemoryToolbox:
    files = {
        **{path: _MODULE.format(library="paylib", function=name) for path, name in _PAYING.items()},
        **dict.fromkeys(_NOT_PAYING, _MODULE.format(library="mail", function="send_note")),
        "docs/payments.md": "The billing team imports the card function as `bill_customer`.\n",
    }
    return MemoryToolbox(files)
