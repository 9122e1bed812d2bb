"""How many processor cores this process may use."""

import os


def usable_cores() -> int:
    """Fewer than the machine has, in a container or under a job scheduler."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
