"""The HTTP API, the dashboard, the command line and the embedded store."""
