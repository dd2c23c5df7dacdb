"""Plants from other packages. `control`, `fmi` and `gymnasium` need the extra of that name."""
