package secret

import (
	"net/url"
	"regexp"
	"strings"
)

// Hidden is what is stored and shown in a secret's place.
const Hidden = "[secret]"

var (
	keyName = regexp.MustCompile(`(?i)(key|token|secret|password|passwd|pwd|auth|authorization|credential|signature|jwt)$|^(sig|code|pass)$`)
	// keyValue is how a generated key looks, whatever its parameter is called.
	keyValue = regexp.MustCompile(`^[\w+/=.~-]{24,}$`)
)

// InAddress returns an address with the keys in its query hidden and no fragment, and those keys by parameter name.
func InAddress(address string) (hidden string, keys map[string]string) {
	base, query, found := strings.Cut(address, "?")
	if !found {
		return address, nil
	}
	query, _, _ = strings.Cut(query, "#")
	keys = map[string]string{}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if plain, err := url.QueryUnescape(value); err == nil {
			value = plain
		}
		generated := keyValue.MatchString(value) && strings.ContainsAny(value, "0123456789")
		isPlaceholder := strings.Contains(value, "{{")
		if value != "" && !isPlaceholder && (keyName.MatchString(name) || generated) {
			pairs[i], keys[name] = name+"="+Hidden, value
		}
	}
	if len(keys) == 0 {
		return address, nil
	}
	return base + "?" + strings.Join(pairs, "&"), keys
}

// HideInAddress returns an address that may be stored and shown.
func HideInAddress(address string) string {
	hidden, _ := InAddress(address)
	return hidden
}
