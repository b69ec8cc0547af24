"""Training for any model: one member's epoch, and the loop over epochs."""
