"""What the clients can do: one module for each part of the API. An operation's docstring is its method's."""
