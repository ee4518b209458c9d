"""The fast path for polynomials: its sampler, its kernel and the pilot that tunes them."""
