"""Scripts that make the tables in ``data/`` and the shipped weights."""
