// An OPC UA server for the bridge's tests, on another implementation than the bridge's own.
//
// Usage: opcua_server PORT PROXY_PORT. It listens on the first, and answers to both as its address.
// Its variables are ns=1;s=NAME.
package main

import (
	"context"
	"log"
	"os"
	"strconv"

	"github.com/gopcua/opcua/server"
	"github.com/gopcua/opcua/ua"
)

func main() {
	options := []server.Option{
		server.EnableSecurity("None", ua.MessageSecurityModeNone),
		server.EnableAuthMode(ua.UserTokenTypeAnonymous),
	}
	for _, argument := range os.Args[1:] {
		port, err := strconv.Atoi(argument)
		if err != nil {
			log.Fatal(err)
		}
		options = append(options, server.EndPoint("127.0.0.1", port))
	}
	s := server.New(options...)
	plant := server.NewNodeNameSpace(s, "plant")
	for name, value := range map[string]any{
		"temperature": float64(0), "setpoint": float64(0), "power": float32(0),
		"enable": false, "heartbeat": int16(0),
	} {
		node := plant.AddNewVariableStringNode(name, value)
		dataType := ua.NewNumericNodeID(0, uint32(ua.MustVariant(value).Type()))
		if err := node.SetAttribute(ua.AttributeIDDataType, server.DataValueFromValue(dataType)); err != nil {
			log.Fatal(err)
		}
	}
	if err := s.Start(context.Background()); err != nil {
		log.Fatal(err)
	}
	select {}
}
