package source

import "net/http"

// answerBrowser lets a page, such as the router's console, fetch a link with a
// source token. Any origin may, as only the token opens anything: a browser
// shows no answer to a request with cookies under these headers. It reports
// whether the request was a preflight, which it has then answered.
func answerBrowser(w http.ResponseWriter, r *http.Request) bool {
	if r.Header.Get("Origin") == "" {
		return false
	}
	w.Header().Set("Access-Control-Allow-Origin", "*")
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		return false
	}
	w.Header().Set("Access-Control-Allow-Headers", "Authorization")
	w.WriteHeader(http.StatusNoContent)
	return true
}
