"""Small tools with no knowledge of packaging: errors, files, threads, redaction and wording."""
