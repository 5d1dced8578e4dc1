// Echo is the quickest MCP server there can be, for timing what stands in front
// of one. It answers each request with a text of a given size.
//
//	echo stdio|http BYTES
//
// With http it prints its URL, and serves until its standard input closes.
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/mcp/wire"
)

func main() {
	size, err := strconv.Atoi(os.Args[len(os.Args)-1])
	if err != nil {
		log.Fatal(err)
	}
	const row = `{"id":1,"name":"Sample Bakery","status":"new","site":"https://bakery.example"},`
	result := rawjson.Obj("content", rawjson.Array(wire.TextContent(strings.Repeat(row, size/len(row)+1))))
	answer := func(request []byte) []byte {
		return fmt.Appendf(nil, "{\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":%s}\n",
			rawjson.Value(request).Get("id"), result)
	}
	if os.Args[1] == "http" {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			request, _ := io.ReadAll(r.Body)
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(answer(request))
		}))
		fmt.Println(server.URL)
	}
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		_, _ = os.Stdout.Write(answer(in.Bytes()))
	}
}
