"""The messages of the protocol `loopwise.v1`, as client/python/generate.sh makes them."""
