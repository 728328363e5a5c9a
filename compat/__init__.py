"""Is what your package claims true?"""

__version__ = "0.1.0"
