"""The release gate, which decides whether these exact files may be published."""
