"""What `oddone demo` feeds its server with, and what it prints."""
