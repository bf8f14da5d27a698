"""All that is built around the solver to turn constraints into a model."""
