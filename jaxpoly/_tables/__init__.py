"""Read columns of numbers from a file, as people and instruments save them."""
