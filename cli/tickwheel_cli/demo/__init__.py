"""What `tickwheel up --demo` runs: a small shop's app, and a stream of orders for it."""
