package testscripts

import (
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"ccp/pkg/base/host"
)

func init() { commands["quickstart"] = quickstart }

// quickstart lets a story follow docs/quickstart.md, with a free port for its own:
//
//	blocks COUNT  write the page's sh blocks, whole, to 1.sh, 2.sh...; set $ADDRESS
//	signin FILE   paste a token into the fleet page, and print what a browser gets
func quickstart(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, "quickstart VERB [ARG]")
	switch args[0] {
	case "blocks":
		free, err := net.Listen("tcp", "127.0.0.1:0")
		ts.Check(err)
		ts.Setenv("ADDRESS", free.Addr().String())
		ts.Check(free.Close())
		page := ts.ReadFile(filepath.Join(host.Current().Dir, "..", "docs", "quickstart.md"))
		page = strings.ReplaceAll(page, "127.0.0.1:8440", ts.Getenv("ADDRESS"))
		blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(page, -1)
		if strconv.Itoa(len(blocks)) != args[1] {
			ts.Fatalf("the page has %d blocks, and the story runs %s", len(blocks), args[1])
		}
		for i, block := range blocks {
			// Or the signal that ends the story would reach only the shell.
			script := strings.Replace(block[1], "ccpd serve", "exec ccpd serve", 1)
			ts.Check(os.WriteFile(ts.MkAbs(strconv.Itoa(i+1)+".sh"), []byte(script), 0o600))
		}
	case "signin":
		jar, err := cookiejar.New(nil)
		ts.Check(err)
		form := url.Values{"token": {ts.ReadFile(args[1])}}
		resp, err := (&http.Client{Jar: jar}).PostForm("http://"+ts.Getenv("ADDRESS")+"/fleet", form)
		ts.Check(err)
		defer resp.Body.Close()
		_, err = io.Copy(ts.Stdout(), resp.Body)
		ts.Check(err)
	default:
		ts.Fatalf("unknown verb %s", args[0])
	}
}
