"""Evidence and verdicts, rendered."""
