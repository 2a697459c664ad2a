"""What turns the application into running processes: configuration, logs, the embedded store and supervision."""
