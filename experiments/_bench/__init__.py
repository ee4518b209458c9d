"""What the benchmark times, and the peers that it times beside it."""
