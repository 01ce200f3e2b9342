"""What the adapters of pytest and unittest share: both have a part of gate inside the runner."""
