"""The Python clients of the HTTP API.

Each operation is written once, in `operations`, as a generator that yields the requests to send and the seconds to
sleep. `Client` carries those steps out by blocking, and `AsyncClient` by awaiting.
"""
