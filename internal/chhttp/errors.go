package chhttp

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shardwise/internal/exception"
)

const trailerMark = "\r\n__exception__\r\n"

// MaxTrailerSize bounds the trailer with which a node ends a body that failed.
const MaxTrailerSize = 16 << 10

var (
	errorStart = regexp.MustCompile(`Code: (\d+)\. DB::\w*Exception: `)
	errorEnd   = regexp.MustCompile(`(?s)^(.*?)\.?(?: \(([A-Z][A-Z0-9_]*)\))?(?: \(version [^\n]*\))?\s*$`)
)

// ParseError reads the exception in a failed response's uncompressed body.
func ParseError(status int, header Header, body []byte) *exception.Error {
	if start := errorStart.FindSubmatchIndex(body); start != nil {
		code, _ := strconv.ParseInt(string(body[start[2]:start[3]]), 10, 32)
		if parts := errorEnd.FindSubmatch(body[start[1]:]); parts != nil {
			return &exception.Error{Code: exception.Code(code), Message: string(parts[1]), Name: string(parts[2])}
		}
	}
	message := fmt.Sprintf("The node answered with status %d: %s", status, bytes.TrimSpace(body[:min(len(body), 1024)]))
	if code, err := strconv.ParseInt(header.Get(HeaderExceptionCode), 10, 32); err == nil {
		return exception.New(exception.Code(code), message)
	}
	return exception.New(exception.NetworkError, message)
}

// AppendTrailer adds the frame that reports an error after status 200. The tag is the response's HeaderExceptionTag.
func AppendTrailer(body []byte, tag, message string) []byte {
	message = strings.TrimSuffix(message[:min(len(message), MaxTrailerSize-128)], "\n") + "\n"
	return fmt.Appendf(body, "%s%s\r\n%s%d %s%s", trailerMark, tag, message, len(message), tag, trailerMark)
}

// EndsTrailer reports whether the last bytes of an uncompressed body are those of a trailer.
func EndsTrailer(tail []byte, tag string) bool {
	return bytes.HasSuffix(tail, []byte(" "+tag+trailerMark))
}

// ParseTrailer returns the exception with which an uncompressed body ends, or nil.
func ParseTrailer(tail []byte, tag string) *exception.Error {
	framed, ended := bytes.CutSuffix(tail, []byte(" "+tag+trailerMark))
	_, message, begun := bytes.Cut(framed, []byte(trailerMark+tag+"\r\n"))
	if !ended || !begun {
		return nil
	}
	return ParseError(http.StatusOK, nil, bytes.TrimRight(message, "0123456789"))
}

// statuses lists the codes for which a server does not answer 500.
var statuses = map[int][]exception.Code{
	http.StatusBadRequest:            {6, 8, 15, 25, 26, 27, 36, 37, 38, 41, 44, 53, 62, 72, 117, 123, 167, 168, 223, 321, 376, 427, 441, 675, 676},
	http.StatusUnauthorized:          {194},
	http.StatusForbidden:             {192, 193, 512, 516},
	http.StatusNotFound:              {46, 47, 50, 56, 60, 63, 73, 78, 81, 115, 152, 336, 511},
	http.StatusRequestTimeout:        {159},
	http.StatusLengthRequired:        {381},
	http.StatusRequestEntityTooLarge: {229},
	http.StatusNotImplemented:        {48},
	http.StatusServiceUnavailable:    {76, 209, 439},
	http.StatusUnsupportedMediaType:  {779},
}

// StatusOf returns the status with which a server reports a code.
func StatusOf(code exception.Code) int {
	for status, codes := range statuses {
		if slices.Contains(codes, code) {
			return status
		}
	}
	return http.StatusInternalServerError
}
