"""The subject's wheels: found, fetched or built."""
