module github.com/sennit-go/sennit/bench/grpc

go 1.26.0

require (
	github.com/sennit-go/sennit v0.0.0
	google.golang.org/grpc v1.86.0
)

require (
	golang.org/x/net v0.64.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.45.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260921155816-b14227669459 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace github.com/sennit-go/sennit => ../..
