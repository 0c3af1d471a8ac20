"""Times Ulam beside its peers: `make benchmark`, or `make benchmark ONLY=word`."""
