"""The rules of the static check, with one module or folder for each family."""
