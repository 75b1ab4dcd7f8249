package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// Seal encrypts a text with this user's key, which is kept outside any data folder. A text always gives the same result.
func Seal(text string) string {
	nonceKey, aead := sealer()
	mac := hmac.New(sha256.New, nonceKey)
	mac.Write([]byte(text))
	nonce := mac.Sum(nil)[:aead.NonceSize()]
	return base64.RawURLEncoding.EncodeToString(aead.Seal(nonce, nonce, []byte(text), nil))
}

// Unseal undoes Seal. ok is false for what was sealed with another key.
func Unseal(sealed string) (text string, ok bool) {
	_, aead := sealer()
	raw, err := base64.RawURLEncoding.DecodeString(sealed)
	if err != nil || len(raw) < aead.NonceSize() {
		return "", false
	}
	plain, err := aead.Open(nil, raw[:aead.NonceSize()], raw[aead.NonceSize():], nil)
	return string(plain), err == nil
}

func sealer() (nonceKey []byte, aead cipher.AEAD) {
	seed, err := userSeed()
	if err != nil {
		seed = processSeed()
	}
	keys := sha512.Sum512(seed)
	block, _ := aes.NewCipher(keys[:32]) // it refuses only a key of another length
	aead, _ = cipher.NewGCM(block)
	return keys[32:], aead
}

// processSeed serves a user who has nowhere to keep a key. What it seals can be opened until the process ends.
var processSeed = sync.OnceValue(func() []byte { return []byte(rand.Text()) })

func userSeed() ([]byte, error) {
	folder, err := os.UserConfigDir()
	if err != nil {
		return nil, err
	}
	folder = filepath.Join(folder, "evalgate")
	path := filepath.Join(folder, "seal.key")
	if seed, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return seed, err
	}
	// A link appears whole and never replaces a file, so processes that start together agree on one key.
	draft := path + "." + rand.Text()
	defer func() { _ = os.Remove(draft) }()
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(draft, []byte(rand.Text()), 0o600)); err != nil {
		return nil, err
	}
	if err := os.Link(draft, path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}
