"""How a process that lives long collects its garbage."""

import gc


def collect_promptly() -> None:
    """Call it once the imports are done. A short command lets garbage pile up, which would make a server grow."""
    gc.collect()
    gc.freeze()  # What is left stays for good, so later collections need not look at it.
    gc.set_threshold(5000, 2, 2)
