"""`make loadtest`: Locust files for producers. Locust patches its process, so only it imports them."""
