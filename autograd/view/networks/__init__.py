"""Networks neuron by neuron and layer by layer: finding them, and their pictures."""
