package operations

import (
	"bufio"
	"context"
	"encoding/base64"
	"io"
	"strconv"
	"strings"

	"filippo.io/age"
	"github.com/dustin/go-humanize"

	"github.com/bdi-router/bdi-router/api/problem"
)

// diskMargin is left for the log, so that files are refused well before publishes are.
const diskMargin = 512 << 20

// file is the stored description of an operation's file. Each file has a key of
// its own, which is in the state and so as safe as that is.
type file struct {
	Subject     string `json:"subject"`
	Chunks      uint64 `json:"chunks"`
	Key         string `json:"key"`
	Size        int64  `json:"size"` // before encryption
	ContentType string `json:"contentType,omitzero"`
}

// A file's subject is file.PAYER.OPERATION.WRITER. Each run writes to a subject
// of its own, so one that has been overtaken cannot harm its successor's file.
const (
	everyFile = "file.>"

	uploader = "0" // the writer before the first run
)

func payerPrefix(payer string) string {
	return "file.p" + base64.RawURLEncoding.EncodeToString([]byte(payer)) + "."
}

// fileSubject is where an operation's latest run writes, or before the first its upload.
func (s *Service) fileSubject(o *operation) string {
	return payerPrefix(s.kinds[o.Name].payer(o)) + o.ID + "." + strconv.Itoa(o.Run)
}

func splitSubject(subject string) (id, writer string) {
	tokens := strings.Split(subject, ".")
	return tokens[2], tokens[3]
}

// writeFile makes an operation's file, and returns once it is stored. After an error there is none.
func (s *Service) writeFile(ctx context.Context, o *operation, fill func(io.Writer) error) (_ *file, err error) {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	f := &file{Subject: s.fileSubject(o), Key: key.String()}
	defer func() {
		if err != nil {
			s.discard(ctx, f)
		}
	}()
	// No write of age's is as long as a chunk, so all but the last are full.
	chunked := bufio.NewWriterSize(writerFunc(func(chunk []byte) (int, error) {
		return len(chunk), s.addChunk(ctx, s.kinds[o.Name].payer(o), f, chunk)
	}), chunkSize)
	sealed, err := age.Encrypt(chunked, key.Recipient())
	if err != nil {
		return nil, err
	}
	err = fill(writerFunc(func(p []byte) (int, error) {
		f.Size += int64(len(p))
		return sealed.Write(p)
	}))
	if err == nil {
		err = sealed.Close()
	}
	if err == nil {
		err = chunked.Flush()
	}
	return f, err
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

// addChunk counts after it has written, so that writers on different nodes
// cannot both take the last of a budget.
func (s *Service) addChunk(ctx context.Context, payer string, f *file, chunk []byte) error {
	if int64(len(chunk)) > s.config.Room()-diskMargin {
		return problem.Full.New("the router's disk is too full for the files of operations; ask the operator for room")
	}
	f.Chunks++
	if err := s.chunks.put(ctx, f.Subject, f.Chunks, chunk); err != nil {
		return err
	}
	counts, total, err := s.chunks.count(ctx, payerPrefix(payer)+">")
	switch {
	case err != nil:
		return err
	case counts[f.Subject] != f.Chunks:
		return errLost
	case payer != "" && f.Size+s.usedBeside(f.Subject, counts) > s.config.PartyFiles:
		return problem.Full.New("a party's imports and results may take %s; let imports finish, delete results, or ask for less at a time",
			humanize.IBytes(uint64(s.config.PartyFiles)))
	case total > s.config.FileBudget:
		return problem.Full.New("the files of operations may take %s in all; delete results, or have the operator raise --operation-files",
			humanize.IBytes(uint64(s.config.FileBudget)))
	}
	return nil
}

// usedBeside adds up the files that are wanted, but for one.
func (s *Service) usedBeside(own string, counts map[string]uint64) (bytes int64) {
	for subject, chunks := range counts {
		if kept, growing := s.wanted(subject, counts); kept != nil {
			bytes += kept.Size
		} else if growing && subject != own {
			bytes += int64(chunks) * chunkSize
		}
	}
	return bytes
}

// readFile opens an operation's file. Reading fails where the file is damaged or cut short.
func (s *Service) readFile(ctx context.Context, f *file) (io.Reader, error) {
	key, err := age.ParseX25519Identity(f.Key)
	if err != nil {
		return nil, err
	}
	return age.Decrypt(s.chunks.open(ctx, f.Subject, f.Chunks), key)
}
