"""Each metric with its direction and unit, and the evaluators that compute them."""
