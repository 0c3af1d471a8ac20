"""Real coverage of each interval: `make coverage`, or `make coverage ONLY=word`."""
