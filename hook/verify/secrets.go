package verify

import (
	"path"
	"strings"

	"jevctl/agent/privacy"
)

// credentialFile reports whether a file is of a kind that holds keys or passwords.
func credentialFile(file string) bool {
	const patterns = `.env[._]* .env-* *.env .envrc .dev.vars .netrc _netrc .pgpass .my.cnf .npmrc .yarnrc.yml .pypirc .git-credentials .htpasswd .dockercfg
		id_rsa* id_dsa* id_ecdsa* id_ed25519* *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.tfvars *.tfstate kubeconfig *.kubeconfig
		auth.json token.json credentials *credentials*.json credentials.toml credentials.y*ml client_secret*.json *service*account*.json
		secrets.json secrets.toml secret*.y*ml *.secret *.secrets secrets.properties key.properties keystore.properties
		*.tfvars.json *.tfstate.backup local.settings.json .vault-token .s3cfg .boto`
	return matchesName(file, patterns) && !named(path.Base(file), "example sample template dist") ||
		hasStep(strings.ToLower(file), ".ssh", ".aws", ".azure", ".gnupg", ".kube", ".secrets")
}

// withoutSecrets leaves out private keys, and each line that may hold a credential. The
// thread need never have seen the lines around its change, or what a check prints.
func withoutSecrets(text string) string {
	if !privacy.HasSecret(text) {
		return text
	}
	var kept strings.Builder
	inKey := false
	for line := range strings.Lines(text) {
		boundary := strings.Contains(line, "PRIVATE KEY")
		if inKey = inKey || boundary && strings.Contains(line, "-----BEGIN"); inKey || privacy.HasSecret(line) {
			kept.WriteString("[a line that may hold a credential]\n")
		} else {
			kept.WriteString(line)
		}
		inKey = inKey && !strings.HasPrefix(line, "diff --git ") && (!boundary || !strings.Contains(line, "-----END"))
	}
	return kept.String()
}
