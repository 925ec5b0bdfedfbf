"""A pytest plugin that groups and orders the tests, so that xdist's workers finish together.

Each file is one group, so that its module-scoped fixtures are created once. The files that use the
shared app server are a single group, so that only one worker starts it. Long groups come first, and
the files of unit tests fill the remaining time.
"""

from collections import Counter

import pytest
from tiers import is_unit_test

_APP_FIXTURE = "app_url"


# A wrapper runs before xdist reads the groups, and resumes after the tiers are assigned.
@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    app_paths = {item.path for item in items if _APP_FIXTURE in item.fixturenames}
    groups = {
        item: _APP_FIXTURE if item.path in app_paths else item.nodeid.partition("::")[0]
        for item in items
    }
    for item, group in groups.items():
        item.add_marker(pytest.mark.xdist_group(group))
    result = yield
    # The number of test functions outside the unit tier is an estimate of a group's duration.
    functions = {(groups[item], item.originalname) for item in items if not is_unit_test(item)}
    function_counts = Counter(group for group, _ in functions)
    items.sort(key=lambda item: (groups[item] != _APP_FIXTURE, -function_counts[groups[item]]))
    return result
