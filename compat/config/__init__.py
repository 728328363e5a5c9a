"""matrix.yaml as frozen, validated values."""
