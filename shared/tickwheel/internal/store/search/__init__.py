"""Finding jobs by what they are, through the search index or by a scan."""
