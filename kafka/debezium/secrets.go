package debezium

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const redacted = "[redacted]"

// embeddedSecret finds a password by what precedes it: in a URL's login, a URL's query or a JAAS line.
var embeddedSecret = regexp.MustCompile(`(?i)(://[^/:@\s]*:)[^\s/]*(@)|((?:password|secret|token)\s*=\s*)(?:"(?:\\.|[^"])*"|'[^']*'|[^\s&]+)`)

func withoutEmbeddedSecrets(text string) string {
	if !strings.ContainsAny(text, "@=") { // every match has one, and the search is slow
		return text
	}
	return embeddedSecret.ReplaceAllString(text, "${1}${3}"+redacted+"${2}")
}

func secretKey(key string) bool {
	words := []string{"password", "passphrase", "secret", "token", "jaas", "credential", "user.info", "keystore.key", "private.key", "api.key", "access.key"}
	key = strings.ToLower(key)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(key, word) })
}

func (c Config) public() map[string]string {
	public := make(map[string]string, len(c))
	for key, value := range c {
		if public[key] = withoutEmbeddedSecrets(value); secretKey(key) {
			public[key] = redacted
		}
	}
	return public
}

// digest leaves secrets out: it is stored, and a short password could be guessed from it.
func (c Config) digest() string {
	hash := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if !secretKey(key) {
			hash.Write([]byte(key + "\x00" + withoutEmbeddedSecrets(c[key]) + "\x00"))
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// spellings lists the forms in which an error may show a secret: whole, escaped for a URL, or
// one part of it, such as a line of a key or a word of a JAAS line that does not parse.
func spellings(secret string) []string {
	forms := []string{strings.TrimSpace(secret), url.QueryEscape(secret)}
	if _, options, isJAAS := strings.Cut(secret, "password="); isJAAS {
		secret = options
	}
	const shortest = 3 // shorter parts give nothing away, and occur in any text
	for _, part := range strings.FieldsFunc(secret, func(c rune) bool { return strings.ContainsRune("\"';: \t\r\n", c) }) {
		if len(part) >= shortest {
			forms = append(forms, part)
		}
	}
	return forms
}

// Redact takes the config's secrets out of text, the longest first, as one may contain another.
func (c Config) Redact(text string) string {
	var secrets, replacements []string
	for key, value := range c {
		if secretKey(key) && strings.TrimSpace(value) != "" {
			secrets = append(secrets, spellings(value)...)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		replacements = append(replacements, secret, redacted)
	}
	// The text can also hold what the worker has put in place of a placeholder.
	return withoutEmbeddedSecrets(strings.NewReplacer(replacements...).Replace(text))
}
