package agenttest

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"time"
)

// Login is one of the two ways to be signed in to Codex.
type Login string

// The logins. With ChatGPT, Codex compresses bodies and fetches the catalogue.
const (
	APIKey  Login = "apikey"
	ChatGPT Login = "chatgpt"
)

// Made-up credentials, which only the scripted servers accept.
const (
	OpenAIKey = "sk-made-up-openai-key"
	AccountID = "made-up-account"
	JevKey    = "made-up-jev-key"
)

// Header returns the headers with which Codex presents the login.
func (l Login) Header() http.Header {
	if l == ChatGPT {
		return http.Header{"Authorization": {"Bearer " + chatGPTToken()}, "Chatgpt-Account-Id": {AccountID}}
	}
	return http.Header{"Authorization": {"Bearer " + OpenAIKey}}
}

// loginOf returns the login that the headers prove, or "".
func loginOf(h http.Header) Login {
	for _, login := range []Login{APIKey, ChatGPT} {
		want := login.Header()
		if h.Get("Authorization") == want.Get("Authorization") && h.Get("Chatgpt-Account-Id") == want.Get("Chatgpt-Account-Id") {
			return login
		}
	}
	return ""
}

// authFile returns Codex's auth.json for the login.
func (l Login) authFile() string {
	if l == ChatGPT {
		return fmt.Sprintf(`{"auth_mode":"chatgpt","last_refresh":%q,"tokens":{"id_token":%[2]q,"access_token":%[2]q,"refresh_token":"made-up","account_id":%q}}`,
			time.Now().UTC().Format(time.RFC3339), chatGPTToken(), AccountID)
	}
	return fmt.Sprintf(`{"auth_mode":"apikey","OPENAI_API_KEY":%q}`, OpenAIKey)
}

// chatGPTToken is an unsigned JWT that expires in 2100.
func chatGPTToken() string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := `{"email":"user@example.invalid","exp":4102444800,"https://api.openai.com/auth":` +
		`{"chatgpt_plan_type":"pro","chatgpt_user_id":"made-up-user","chatgpt_account_id":"` + AccountID + `"}}`
	return encode([]byte(`{"alg":"none","typ":"JWT"}`)) + "." + encode([]byte(claims)) + "." + encode([]byte("unsigned"))
}

// SignIn replaces Codex's login, as `codex login` does.
func (m *Machine) SignIn(login Login) {
	m.t.Helper()
	m.Login = login
	m.WriteFile(m.CodexFile("auth.json"), login.authFile())
}
