"""The same training in each framework. Each module has `epochs(case, seeds, variant)`.

It yields once an epoch is done, with a function that gives seed 0's loss on the first batch.
"""
