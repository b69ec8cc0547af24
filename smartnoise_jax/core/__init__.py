"""Arrays and where they run: transforms, windows, splits, seeds, devices and hosts."""
