package testcluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// A fresh connection for each statement outlasts restarts, and leaves no goroutine for leak tests to find.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

// Response is a whole HTTP answer.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Post sends one statement to ClickHouse's HTTP interface, on a node or a proxy.
// A status other than 200 is an error that holds the server's message. Params may be nil.
func Post(ctx context.Context, endpoint, sql string, params url.Values) (Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint+"/?"+params.Encode(), strings.NewReader(sql))
	if err != nil {
		return Response{}, err
	}
	response, err := client.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("HTTP %d: %s", response.StatusCode, strings.TrimSpace(string(body)))
	}
	return Response{response.StatusCode, response.Header, string(body)}, err
}
