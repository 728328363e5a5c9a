"""Code that several families of rules use."""
