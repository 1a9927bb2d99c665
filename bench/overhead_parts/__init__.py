"""The parts of bench/overhead, and the measures that they share."""
