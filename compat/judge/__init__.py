"""Pure functions that merge evidence, classify and group its failures, and reach verdicts."""
