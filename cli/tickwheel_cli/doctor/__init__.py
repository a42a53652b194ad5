"""`tickwheel doctor`: reading the servers, and saying what is wrong and what to do. It never writes."""
