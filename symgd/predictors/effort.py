"""A count of the right sides that integrators have evaluated, by which work can be bounded.

Those of a large system count several times.
"""

import threading


class _Effort(threading.local):
    """Each thread has its own, so that one fit does not change the course of another."""

    spent = 0


EFFORT = _Effort()
