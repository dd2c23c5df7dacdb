"""The live page of `loopwise watch`. Threads follow the server, and the page asks them."""
