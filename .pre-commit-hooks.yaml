- id: compat-check
  name: compat check
  description: The quick static rules. They read the package's own wheel, and no dependency's releases.
  entry: compat check . --only classifier,python,contents
  language: python
  pass_filenames: false
  files: (\.pyi?|\.toml|setup\.cfg|tox\.ini|MANIFEST\.in|\.ya?ml)$
