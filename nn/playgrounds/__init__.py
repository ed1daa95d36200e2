"""`nn.playground`: a page that trains a model by replaying instructions that Python wrote."""
