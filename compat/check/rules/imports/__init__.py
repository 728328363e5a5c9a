"""The `import` family: what the subject takes from a dependency exists in every admitted release."""
