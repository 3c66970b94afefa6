package seal

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
)

// Parts is a CloudEvent taken apart.
type Parts struct {
	// Content is all that is sealed: a JSON object on one line.
	Content jsontext.Value

	Cursor, Seal, Path string
}

// JSON returns the CloudEvent without its cursor, once its seal has been checked.
func (p *Parts) JSON() jsontext.Value {
	return attach(make([]byte, 0, len(p.Content)+len(p.Seal)+len(p.Path)+attachBytes), p.Content, p.Seal, p.Path)
}

const attachBytes = len(`,"seal":"","sealpath":""`)

// attach appends an object that has members already, with the two attributes
// added. Neither needs escaping.
func attach(out, object []byte, token, path string) []byte {
	out = append(append(out, object[:len(object)-1]...), `,"seal":"`...)
	out = append(append(out, token...), '"')
	if path != "" {
		out = append(append(append(out, `,"sealpath":"`...), path...), '"')
	}
	return append(out, '}')
}

// Splitter takes CloudEvents apart. It keeps its buffers from one to the next.
type Splitter struct {
	decoder       jsontext.Decoder
	content, text []byte
	seal          string // the last, which the next is likely to share
}

// Next takes a decoder's next value apart. It passes the decoder's errors on as they are.
func (s *Splitter) Next(d *jsontext.Decoder) (Parts, error) {
	p, err := s.borrow(d)
	p.Content = p.Content.Clone()
	return p, err
}

// split is borrow for one CloudEvent.
func (s *Splitter) split(event []byte) (Parts, error) {
	s.decoder.Reset(bytes.NewBuffer(event))
	return s.borrow(&s.decoder)
}

// borrow is Next, with content that is good only until the next call.
func (s *Splitter) borrow(d *jsontext.Decoder) (p Parts, err error) {
	if open, err := d.ReadToken(); err != nil {
		return p, err
	} else if open.Kind() != '{' {
		return p, errors.New("it is not an object")
	}
	s.content = append(s.content[:0], '{')
	for d.PeekKind() != '}' {
		if err := s.member(d, &p); err != nil {
			return p, err
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return p, err
	}
	s.content = append(bytes.TrimSuffix(s.content, []byte(",")), '}')
	if p.Content = s.content; hasSpace(p.Content) {
		err = p.Content.Compact()
	}
	return p, err
}

// hasSpace is many times quicker than compacting, or than bytes.ContainsAny.
func hasSpace(text []byte) bool {
	for _, space := range []byte(" \t\r\n") {
		if bytes.IndexByte(text, space) >= 0 {
			return true
		}
	}
	return false
}

// member moves the next member to the content, unless it is not sealed.
func (s *Splitter) member(d *jsontext.Decoder, p *Parts) error {
	name, err := s.readString(d)
	if err != nil {
		return err
	}
	var text []byte
	switch string(name) {
	case "cursor":
		text, err = s.readString(d)
		p.Cursor = string(text)
	case "seal":
		if text, err = s.readString(d); string(text) != s.seal {
			s.seal = string(text)
		}
		p.Seal = s.seal
	case "sealpath":
		text, err = s.readString(d)
		p.Path = string(text)
	default:
		s.content, _ = jsontext.AppendQuote(s.content, name) // the decoder has checked it
		text, err = d.ReadValue()
		s.content = append(append(append(s.content, ':'), text...), ',')
	}
	return err
}

// readString returns text that is good until the next call.
func (s *Splitter) readString(d *jsontext.Decoder) ([]byte, error) {
	quoted, err := d.ReadValue()
	if err != nil {
		return nil, err
	}
	if quoted.Kind() != '"' {
		return nil, errors.New("cursor, seal and sealpath must be strings")
	}
	s.text, err = jsontext.AppendUnquote(s.text[:0], quoted)
	return s.text, err
}
