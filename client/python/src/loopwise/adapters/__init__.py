"""Plants from other packages. Each module needs the extra of the same name."""
