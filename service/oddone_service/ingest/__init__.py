"""The path from a request body to the log, which runs below FastAPI because it is most of the traffic."""
