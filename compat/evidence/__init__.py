"""The versioned records that stages exchange, and their store."""
