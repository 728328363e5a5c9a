"""Requirements and a target become a lock, through uv, with nothing installed."""
