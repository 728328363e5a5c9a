"""The cache: `<root>/v1/<area>/<entry>`, where any entry can be deleted or found damaged without harm."""
