"""Calling the functions of an app: the same way in an executor, in a worker process and in a unit test."""
