package privacy

import (
	"path"
	"slices"
	"strings"
	"sync"
)

var credentialNames = sync.OnceValue(func() []string {
	return strings.Fields(`.env[._]* .env-* *.env .envrc .dev.vars .netrc _netrc .pgpass .my.cnf .npmrc .yarnrc.yml .pypirc .git-credentials .htpasswd .dockercfg
		id_rsa* id_dsa* id_ecdsa* id_ed25519* *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.tfvars *.tfstate kubeconfig *.kubeconfig
		auth.json token.json credentials *credentials*.json credentials.toml credentials.y*ml client_secret*.json *service*account*.json
		secrets.json secrets.toml secret*.y*ml *.secret *.secrets secrets.properties key.properties keystore.properties
		*.tfvars.json *.tfstate.backup local.settings.json .vault-token .s3cfg .boto`)
})

// CredentialName reports whether files of this name, in lower case, hold keys or passwords.
func CredentialName(name string) bool {
	return slices.ContainsFunc(credentialNames(), func(pattern string) bool {
		// Match is slow, and a deletion asks about thousands of names. Most do not even end as the pattern does.
		if !strings.HasSuffix(name, pattern[strings.LastIndexByte(pattern, '*')+1:]) {
			return false
		}
		matched, _ := path.Match(pattern, name)
		return matched
	})
}
