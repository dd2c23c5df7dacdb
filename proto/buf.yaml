version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  ignore_only:
    # The unary and the streamed step share their messages, so that a client encodes a step once.
    RPC_REQUEST_RESPONSE_UNIQUE:
      - loopwise/v1/sessions.proto
    RPC_REQUEST_STANDARD_NAME:
      - loopwise/v1/sessions.proto
    RPC_RESPONSE_STANDARD_NAME:
      - loopwise/v1/sessions.proto
