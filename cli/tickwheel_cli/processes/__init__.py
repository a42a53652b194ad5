"""Running a service in one process or several, and keeping child processes alive."""
