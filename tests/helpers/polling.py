"""Waiting for a condition that another thread or process makes true."""

import time

_POLL_INTERVAL_SECONDS = 0.01


def wait_until(condition, timeout=60, *, sleep=time.sleep):
    """Poll `condition` until it returns a true value, and return that value.

    Args:
        condition: A function without parameters.
        timeout: The time limit, in seconds.
        sleep: Waits for a number of seconds. Playwright dispatches events only during its own
            calls, so a condition that depends on them needs a function that calls it.

    Raises:
        TimeoutError: `condition` was still false after `timeout` seconds.
    """
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} was still false after {timeout} s.")
        sleep(_POLL_INTERVAL_SECONDS)
    return result
