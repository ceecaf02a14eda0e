"""A model of stock FINN's cost on a ZCU102. The entry point is `estimate.estimate_finn_cost`."""
