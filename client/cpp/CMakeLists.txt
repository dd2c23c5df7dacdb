# The C++ client.
