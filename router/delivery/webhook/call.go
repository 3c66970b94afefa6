package webhook

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bdi-router/bdi-router/router/delivery/sink"
	"github.com/bdi-router/bdi-router/subscriptions"
)

const (
	// bufferBytes is also the limit on an answer's headers.
	bufferBytes = 16 << 10

	maxInterimAnswers = 8

	// An answer's body means nothing. It is read only to use the connection
	// again, so only if it is short and comes at once.
	maxBodyBytes = 64 << 10
	bodyTimeout  = 100 * time.Millisecond
)

var (
	errNotHTTP = &failure{Result: sink.Failed, Cause: "the sink's answer is not valid HTTP, or its headers are over 16 KiB"}

	arrayStart, arrayComma, arrayEnd = []byte("["), []byte(","), []byte("]")
)

// call is one request, its answer, and the buffers that both need. The buffers
// are here and not on the connection, so that an idle connection is small.
type call struct {
	head        []byte   // the request line and headers, without the blank line
	body        [][]byte // in pieces that belong to the views
	contentType string
	answer      fasthttp.ResponseHeader

	scratch []byte
	keyed   keyed
	sum     [sha256.Size]byte
	writer  *bufio.Writer
	reader  *bufio.Reader
}

var calls = sync.Pool{New: func() any {
	return &call{writer: bufio.NewWriterSize(nil, bufferBytes), reader: bufio.NewReaderSize(nil, bufferBytes)}
}}

func newCall() *call { return calls.Get().(*call) }

func (c *call) release() {
	clear(c.body)
	c.body = c.body[:0]
	c.writer.Reset(nil)
	c.reader.Reset(nil)
	calls.Put(c)
}

func (c *call) setBody(batch []*subscriptions.View, asArray bool) {
	if !asArray {
		c.contentType = "application/cloudevents+json"
		c.body = append(c.body, batch[0].Push())
		return
	}
	c.contentType = "application/cloudevents-batch+json"
	c.body = append(c.body, arrayStart)
	for n, view := range batch {
		if n > 0 {
			c.body = append(c.body, arrayComma)
		}
		c.body = append(c.body, view.Push())
	}
	c.body = append(c.body, arrayEnd)
}

// describeBody adds the body's type and length to the head.
func (c *call) describeBody() {
	length := 0
	for _, piece := range c.body {
		length += len(piece)
	}
	c.head = append(append(c.head, "Content-Type: "...), c.contentType...)
	c.head = strconv.AppendInt(append(c.head, "\r\nContent-Length: "...), int64(length), 10)
	c.head = append(c.head, "\r\n"...)
}

// passTrace adds a traceparent to the head, if the whole batch has that one.
func (c *call) passTrace(batch []*subscriptions.View) {
	trace := batch[0].TraceParent()
	if trace != "" && !slices.ContainsFunc(batch[1:], func(v *subscriptions.View) bool { return v.TraceParent() != trace }) {
		c.head = append(append(append(c.head, "traceparent: "...), trace...), "\r\n"...)
	}
}

// send writes the request and waits for the first byte of an answer. It reports
// whether all was written: a sink may answer, 413 for one, and hang up without
// reading the rest.
func (c *call) send(conn net.Conn, deadline time.Time) (whole bool, err error) {
	if err := conn.SetDeadline(deadline); err != nil {
		return false, err
	}
	c.writer.Reset(conn)
	c.reader.Reset(conn)

	// A bufio.Writer keeps its first error for Flush.
	_, _ = c.writer.Write(c.head)
	_, _ = c.writer.WriteString("\r\n")
	for _, piece := range c.body {
		_, _ = c.writer.Write(piece)
	}
	whole = c.writer.Flush() == nil
	_, err = c.reader.Peek(1)
	return whole, err
}

// readAnswer reads the status and headers, past any interim answers.
func (c *call) readAnswer() error {
	for range maxInterimAnswers {
		if err := c.answer.Read(c.reader); err != nil {
			if _, broken := errors.AsType[net.Error](err); broken || errors.Is(err, io.EOF) {
				return err
			}
			return errNotHTTP
		}
		if c.answer.StatusCode() >= http.StatusOK {
			return nil
		}
	}
	return errNotHTTP
}

// skipBody reports whether the connection is ready for another request.
func (c *call) skipBody(conn net.Conn) bool {
	const chunked = -1
	length := c.answer.ContentLength()
	switch status := c.answer.StatusCode(); {
	case c.answer.ConnectionClose():
		return false
	case status == http.StatusNoContent || status == http.StatusNotModified:
		return length <= 0 && length != chunked && c.reader.Buffered() == 0
	case length < chunked || length > maxBodyBytes:
		return false
	}
	if length == chunked || length > c.reader.Buffered() {
		if conn.SetReadDeadline(time.Now().Add(bodyTimeout)) != nil {
			return false
		}
	}
	if length == chunked {
		return c.skipChunks() && c.reader.Buffered() == 0
	}
	_, err := c.reader.Discard(length)
	return err == nil && c.reader.Buffered() == 0
}

func (c *call) skipChunks() bool {
	if _, err := io.CopyN(io.Discard, httputil.NewChunkedReader(c.reader), maxBodyBytes); !errors.Is(err, io.EOF) {
		return false
	}
	end, _ := c.reader.ReadSlice('\n')
	return string(end) == "\r\n"
}
