module opcuaserver

go 1.23

require github.com/gopcua/opcua v0.9.4

require github.com/google/uuid v1.6.0 // indirect
