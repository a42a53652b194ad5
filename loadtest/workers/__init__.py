"""Workers over gRPC and HTTP, beside each other and beside an executor."""
