"""Live events, from the topic that carries them to the streams that follow them, and waiting for an ending."""
