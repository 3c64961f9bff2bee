"""The parts of scripts/bench. docs/reference/measurements.md gives the method."""
