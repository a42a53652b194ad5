"""The version of the stored format, and the switch from one to the next."""
