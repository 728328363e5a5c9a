"""May these exact files be published? One module for each kind of claim."""
