"""One node for all tests, emptied before each. WARDROOM_BIN names another binary, and CHROMIUM another browser."""

import pytest
from shop import open_shop
from tab import Tab, chromium


@pytest.fixture(scope="session")
def one_node():
    with open_shop() as shop:
        yield shop


@pytest.fixture
def shop(one_node):
    one_node.reset()
    return one_node


@pytest.fixture(scope="module")
def browser():
    """Playwright holds the thread's event loop while it runs, so it must not outlast these tests."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_tab(browser, shop):
    """Opens tabs, and fails the test if any had an error, broke the policy or reached beyond the node."""
    tabs = []

    def open_tab(url=shop.url, **options):
        tabs.append(Tab(browser, url, **options))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []


@pytest.fixture
def tab(new_tab):
    return new_tab()
