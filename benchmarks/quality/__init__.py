"""Detection quality beside batch methods: `make bench-quality`."""
