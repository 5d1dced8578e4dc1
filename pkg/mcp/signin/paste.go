package signin

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
)

// readLines gives take each line that is not blank, until it is done or ctx ends.
func readLines(ctx context.Context, in io.Reader, take func(line string) (done bool)) {
	if file, ok := in.(*os.File); ok {
		in = nonBlockingReader{ctx, file}
	}
	for lines := bufio.NewScanner(in); lines.Scan() && ctx.Err() == nil; {
		if line := strings.Trim(lines.Text(), "\ufeff \t\r\"'"); line != "" && take(line) {
			return
		}
	}
}

// A nonBlockingReader starts no read that would block. One left pending after the
// login would swallow the answer to the command's next question.
type nonBlockingReader struct {
	ctx  context.Context
	file *os.File
}

func (r nonBlockingReader) Read(p []byte) (int, error) {
	raw, err := r.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	for {
		ready := true // a closed file fails in Read
		_ = raw.Control(func(fd uintptr) { ready = hasInput(fd) })
		if r.ctx.Err() != nil {
			return 0, r.ctx.Err()
		}
		if ready {
			return r.file.Read(p)
		}
	}
}
