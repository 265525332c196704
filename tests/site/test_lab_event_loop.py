"""An answer meets one event loop in the browser too."""

import pytest
from support.bank import answers_to, setup_of
from support.browser import needs_chromium
from support.lite import browser_lab

pytestmark = [pytest.mark.slow, needs_chromium]

TRIED_IN_THE_KERNEL = """
async def wait():
    async with slots:
        await asyncio.sleep(0)

await asyncio.gather(*(wait() for _ in range(9)))
"""


def test_a_semaphore_at_the_top_of_a_cell_serves_the_kernel_and_every_check(site_url):
    answers = {each.name: each.source for each in answers_to("capstone", "right")}
    cells = setup_of("capstone"), answers["a-semaphore-at-the-top"], TRIED_IN_THE_KERNEL
    with browser_lab() as lab:
        lab.visit(site_url, "lessons/00-welcome.ipynb")
        lab.wait_for_kernel()
        assert not lab.execute("\n".join(cells)).error
        for _ in range(2):
            result = lab.execute("check('capstone')")
            assert not result.error and "Reference answer" in result.text, result.text
