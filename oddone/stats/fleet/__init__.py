"""The parts of the peer detector, whose entry point is `oddone.stats.peers`. Each can be used alone."""
