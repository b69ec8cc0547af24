"""Pure functions on arrays: copula, noise, windows, splits and the seed mapper."""
