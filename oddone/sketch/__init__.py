"""The count sketch that `scan` and the service share."""
