"""`fit`, `train_step` and `predict`."""
