package main

import _ "github.com/sennit-go/sennit/rdma"
