"""The dashboard: its files in static/, its sign-in, and the few routes that only its pages use."""
