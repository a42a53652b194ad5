"""`tickwheel up`: the servers and the services, supervised by one foreground process."""
