"""A Django project of one app, for the tests and their executor."""
