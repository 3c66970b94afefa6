package api

import (
	"io"
	"net/http"
	"time"
)

// uploadPause is how long an upload may stand still.
const uploadPause = time.Minute

// Upload returns a request's body, or a part of it, that outlasts the server's
// read timeout for as long as it keeps coming.
func Upload(w http.ResponseWriter, body io.ReadCloser) io.ReadCloser {
	return upload{body, http.NewResponseController(w)}
}

type upload struct {
	io.ReadCloser
	connection *http.ResponseController
}

func (u upload) Read(p []byte) (int, error) {
	_ = u.connection.SetReadDeadline(time.Now().Add(uploadPause)) // if it cannot be set, the server's holds
	return u.ReadCloser.Read(p)
}
