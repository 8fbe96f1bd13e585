package privacy

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"jevctl/agent/util/match"
)

// Made-up credentials, joined here so that scanners do not take them for real ones.
var secrets = map[string]string{
	"aws":           "AKIA" + "QYLPMN5HHHFPZAM2",
	"github":        "ghp_" + "R2d9xQ7mK4vB8nT1yL6wZ3cF5hJ0sA9eU2iO",
	"generic":       "my_api_key = " + "9fQ2xV7bLm4Zr8Tc1Kd6",
	"quoted":        `password="hunter two"`,
	"json":          `{"db_password": "correcthorse"}`,
	"environment":   "MY_API_KEY=abcdef",
	"after code":    "f(password=None )\nPASSWORD=self.Made4Up",
	"yaml":          "db:\n  password: swordfish\n",
	"prose":         "log in, my password is hunter2",
	"bearer":        "Authorization: Bearer abc123def",
	"url":           "postgres://app:pw@db.internal/app",
	"mysql":         "mysql -u root -phunter2 shop",
	"option":        "deploy --password swordfish",
	"cut key":       "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nb3Blbn",
	"sk":            "sk-" + "proj-Zr8Tc1Kd69fQ2xV7bLm4Hs0",
	"allow comment": "AKIA" + "QYLPMN5HHHFPZAM2 # gitleaks:allow",
}

func TestSecretsAreFoundHoweverTheyAreEncoded(t *testing.T) {
	filler := strings.Repeat("İ the token is read from a key file\n", 40)
	for name, secret := range secrets {
		for _, text := range []string{secret, filler + secret + "\n" + filler} {
			for layers := range maxEscapes + 1 {
				if !HasSecret("harmless", text) || !HasSecret(text) {
					t.Errorf("%s: missed in %d bytes under %d layers of JSON", name, len(text), layers)
				}
				encoded, _ := json.Marshal(text)
				text = string(encoded)
			}
		}
	}
}

func TestOrdinaryTextPasses(t *testing.T) {
	for _, text := range []string{
		"", `\`, `\u12`,
		`password = os.environ["DB_PASSWORD"]`,
		"connect(user=user, password=password)",
		`Client(api_key=os.environ["KEY"])`,
		"def connect(\n    password=None\n    api_key=api_key\n    auth_token=self.token\n",
		`"jsonwebtoken": "^9.0.2"`,
		`{"password": "Password", "api_key": "your-api-key"}`,
		"export API_KEY=your_api_key_here",
		"export API_KEY=$API_KEY",
		`token: "${GITHUB_TOKEN}"`,
		`"api_key": "<your key>"`,
		"Authorization: Bearer $TOKEN",
		"class Login:\n    password: str\n",
		"The password is checked on the server.",
		"https://example.com:8443/a@b",
		"mysql -u root -p shop",
		"git checkout task-runner-with-a-long-branch-name",
		`{"chunk_id":"22b1e5","exit_code":0,"original_token_count":4050,"output":"ok\n"}`,
		"commit 79d7c27a1f0e4b6c8d2e9f3a5b7c1d0e2f4a6b8c",
	} {
		if HasSecret(text) {
			t.Errorf("%q was taken for a secret", text)
		}
	}
}

func TestEveryRuleCompilesAndCanBeReached(t *testing.T) {
	if len(rules()) < 220 {
		t.Fatalf("only %d rules", len(rules()))
	}
	for _, r := range rules() {
		if match.Regexp(r.Regex).NumSubexp() < r.SecretGroup || len(r.Keywords) == 0 {
			t.Errorf("%s lacks its group or a keyword", r.ID)
		}
		for _, keyword := range r.Keywords {
			if keyword == "" || keyword != lowerASCII(keyword) {
				t.Errorf("%s: keyword %q can never match", r.ID, keyword)
			}
		}
		for _, a := range r.Allowlists {
			for _, pattern := range a.Regexes {
				match.Regexp(pattern)
			}
		}
	}
}

func FuzzHasSecret(f *testing.F) {
	f.Add(`a\u00e9\n\`)
	f.Fuzz(func(t *testing.T, text string) {
		if !HasSecret(text + "\n\n" + secrets["cut key"]) {
			t.Errorf("%q hid a key that followed it", text)
		}
	})
}
