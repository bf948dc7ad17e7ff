// Command etcd is the real etcd. The packaged 3.4 lacks the watch progress
// requests that a current API server relies on.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
