"""`make soak`: a steady rate for ten minutes, to see whether lateness or memory creeps up."""
