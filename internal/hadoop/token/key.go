// Package token mints, reads and checks YARN's tokens, and reads and writes the
// credentials file that carries them into a container.
//
// A token's password is the HMAC-SHA1 of its identifier under a master key, so
// whoever holds the key can check a token without having seen it before. The
// package keeps no state and reads no clock: expiry, reuse and when to roll a
// key are for its callers to decide. Secrets stay out of its errors, and out of
// what its types print.
package token

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"fmt"
	"hash"
	"log/slog"
	"sync"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// Key is a master key. One without a secret is absent, whatever its id: every
// int32 is a valid id.
//
// JSON leaves the secret out, so code that stores a key must copy it. Package
// fmt cannot call the methods of an unexported field: keep a Key that is held
// in one away from %v.
type Key struct {
	ID     int32
	Secret []byte `json:"-"`
	// hashes is nil unless the key is prepared.
	hashes *sync.Pool
}

// Prepared returns the key, ready to sign many tokens at half the cost.
func (k Key) Prepared() Key {
	k.hashes = &sync.Pool{New: func() any { return hmac.New(sha1.New, k.Secret) }}
	return k
}

// NewKey returns a key with a random secret. Hadoop's have 8 bytes, but its
// daemons take any length.
func NewKey(id int32) Key {
	secret := make([]byte, sha1.Size)
	rand.Read(secret)
	return Key{ID: id, Secret: secret}
}

// IsZero reports whether the key is absent.
func (k Key) IsZero() bool { return len(k.Secret) == 0 }

// Password returns the password for an identifier. An absent key gives nil,
// which no check accepts.
func (k Key) Password(identifier []byte) []byte { return k.appendPassword(nil, identifier) }

func (k Key) appendPassword(b, identifier []byte) []byte {
	var mac hash.Hash
	switch {
	case k.IsZero():
		return nil
	case k.hashes == nil:
		mac = hmac.New(sha1.New, k.Secret)
	default:
		mac = k.hashes.Get().(hash.Hash)
		defer k.hashes.Put(mac)
		mac.Reset()
	}
	mac.Write(identifier)
	return mac.Sum(b)
}

// Signed reports, in constant time, whether this key made the token's password.
// The password covers the identifier only, not the kind or the service.
func (k Key) Signed(t yarn.Token) bool {
	return !k.IsZero() && hmac.Equal(t.Password, k.Password(t.Identifier))
}

// Format prints the id, whatever the verb.
func (k Key) Format(f fmt.State, _ rune) {
	if k.IsZero() {
		fmt.Fprint(f, "key(none)")
		return
	}
	fmt.Fprintf(f, "key(%d)", k.ID)
}

// LogValue logs what Format prints.
func (k Key) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(k)) }

// Ring holds the keys that are valid while one replaces another. Any may be absent.
type Ring struct {
	Previous Key // no longer signs, but its tokens are still about
	Current  Key // signs
	Next     Key // handed out ahead of signing
}

// Find returns the key with the given id.
func (r Ring) Find(id int32) (Key, bool) {
	for _, key := range [...]Key{r.Current, r.Next, r.Previous} {
		if key.ID == id && !key.IsZero() {
			return key, true
		}
	}
	return Key{}, false
}
