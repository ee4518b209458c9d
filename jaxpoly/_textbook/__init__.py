"""The textbook's model, in raw powers of x: features, predictions, the loss and its descent."""
