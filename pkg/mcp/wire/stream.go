package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
)

// MaxMessage is the size limit of one message, in bytes.
const MaxMessage = 64 << 20

// ErrTooLarge marks a message past [MaxMessage].
var ErrTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", MaxMessage>>20)

const bufferSize = 64 << 10

// A Reader reads one message from each line.
type Reader struct {
	in    *bufio.Reader
	parse func([]byte) (*Message, error)
}

// NewReader returns a reader that uses [Parse] or [ParseReply].
func NewReader(r io.Reader, parse func([]byte) (*Message, error)) *Reader {
	return &Reader{bufio.NewReaderSize(r, bufferSize), parse}
}

// Next returns the next message, which the caller may keep. A refused message
// comes with an error, and reading can go on. No message means the end.
func (r *Reader) Next() (*Message, error) {
	for {
		var chunks [][]byte
		size, err := 0, bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) {
			var chunk []byte
			chunk, err = r.in.ReadSlice('\n')
			size += len(chunk)
			if size > MaxMessage+len("\r\n") {
				chunks = [][]byte{chunks[0], chunks[len(chunks)-1]} // Its id is at one of its ends.
			}
			chunks = append(chunks, bytes.Clone(chunk))
		}
		line := chunks[0]
		if len(chunks) > 1 {
			line = bytes.Join(chunks, nil)
		}
		line = bytes.TrimPrefix(bytes.TrimRight(line, "\r\n"), []byte("\ufeff"))
		switch {
		case size > MaxMessage+len("\r\n"):
			m := salvage(line)
			m.Raw = nil
			return m, ErrTooLarge
		case len(bytes.TrimSpace(line)) > 0:
			return r.parse(line)
		case err != nil:
			return nil, err
		}
	}
}

// A Writer writes each message as one line. Any goroutine may use it.
type Writer struct {
	mu  sync.Mutex
	out *bufio.Writer
}

// NewWriter returns a writer to w.
func NewWriter(w io.Writer) *Writer { return &Writer{out: bufio.NewWriterSize(w, bufferSize)} }

// Write sends m. After one failure, all writes fail.
func (w *Writer) Write(m *Message) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = w.out.Write(m.Raw) // Flush reports a failure.
	_ = w.out.WriteByte('\n')
	return w.out.Flush()
}
