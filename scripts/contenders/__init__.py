"""The same training in each framework. Each module has `train(case, seeds, variant, mark)`.

It calls `mark(epochs)` after each round of training, with how many epochs of one seed the round
held, and returns a `workload.Outcome`.
"""
