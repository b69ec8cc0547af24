"""The same training in each framework. Each module has `epochs(case, seeds, variant)`.

It yields after each round of training: how many seeds did an epoch in it, and a function that
gives seed 0's loss on the first batch.
"""
