"""Ways to run a model; none of them knows the scheduler. Private to parevo."""
