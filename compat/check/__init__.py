"""The static check: rules that read wheels and return findings."""
