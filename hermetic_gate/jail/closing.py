"""Close a jail's descriptors without waiting for the kernel."""

import os
import threading


def close_in_background(fd: int) -> None:
    """Closing a packet socket sleeps for an RCU grace period, about 15 ms. In threads, the sleeps overlap."""
    try:
        threading.Thread(target=os.close, args=[fd], daemon=True).start()
    except RuntimeError:  # no thread is to be had
        os.close(fd)
