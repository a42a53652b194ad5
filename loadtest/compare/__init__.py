"""`make bench`: Tickwheel and its peers, in turn on the same cores."""
