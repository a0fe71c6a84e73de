"""Times cubetools against its peers: `python -m benchmarks [NAME...]`."""
