"""Faults to write outputs under."""

import resource
import signal
from contextlib import contextmanager


@contextmanager
def disk_full_after(size):
    """No file may grow past `size` bytes, which writers meet as they would a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


def contents(folder):
    """Everything under a folder, hidden or not, to compare before and after a fault."""
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}
