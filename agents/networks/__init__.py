"""Networks, and the decoding of observations into what they read."""
