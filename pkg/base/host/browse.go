package host

import (
	"context"
	"strings"
)

// Browse opens a URL with the first opener that exists, which may outlive ctx. It
// reports whether one started, and starts none over SSH.
func (e Env) Browse(ctx context.Context, page string) bool {
	if e.Get("SSH_CONNECTION") != "" || e.Get("SSH_TTY") != "" {
		return false
	}
	separator, opener := ":", "xdg-open"
	switch e.OS {
	case "darwin":
		opener = "open"
	case "windows":
		separator, opener = ";", "rundll32 url.dll,FileProtocolHandler"
	}
	for _, choice := range append(strings.Split(e.Get("BROWSER"), separator), opener) {
		argv := strings.Fields(choice)
		for i := range argv {
			argv[i] = strings.ReplaceAll(argv[i], "%s", page)
		}
		if !strings.Contains(choice, "%s") {
			argv = append(argv, page)
		}
		// A choice is a program whose path may hold spaces, or else a command line.
		if strings.TrimSpace(choice) != "" && (e.start(ctx, choice, page) || e.start(ctx, argv...)) {
			return true
		}
	}
	return false
}

func (e Env) start(ctx context.Context, argv ...string) bool {
	cmd, err := e.Command(context.WithoutCancel(ctx), argv...)
	if err != nil || cmd.Start() != nil {
		return false
	}
	go func() { _ = cmd.Wait() }()
	return true
}
