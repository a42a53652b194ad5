"""The job queues that Tickwheel is compared with. The Python ones run in a venv of their own."""
