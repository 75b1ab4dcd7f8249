package backup

import (
	"bytes"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"evalgate/pkg/internal/automation/backup/archive"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/store"
)

// objectKinds are the folders in which a dataset's objects are, each under its UID.
var objectKinds = []string{"data", "runs", "staged"}

// mover gives records and objects another UID. That changes the keys in an object, and with them its hash,
// so each object must come after those that it points to. Items stay as they are, and so do digests.
type mover struct {
	former, uid string
	// mention matches the former UID in a key, with any hash that follows, or in a pin.
	mention *regexp.Regexp
	// sums has the present hash of each object, by what it was.
	sums map[store.Object]string
}

func newMover(former string) *mover {
	return &mover{
		former: former, uid: catalog.SuccessorUID(former), sums: map[store.Object]string{},
		mention: regexp.MustCompile(`"((?:` + strings.Join(objectKinds, "|") + `)/` + former + `/[^"]*)"(?:,"sum":"([0-9a-f]{64})")?|"uid":"` + former + `"`),
	}
}

func (m *mover) moveObject(key string, content []byte) (string, []byte, error) {
	kind, rest, _ := strings.Cut(key, "/")
	if !slices.Contains(objectKinds, kind) || !strings.HasPrefix(rest, m.former+"/") || !fs.ValidPath(key) {
		return "", nil, archive.Damaged("object %.100q is not this dataset's", key)
	}
	was := store.Object{Key: key, Sum: store.Sum(content)}
	moved, err := m.move(key, content)
	if m.sums[was] = was.Sum; !bytes.Equal(moved, content) {
		m.sums[was] = store.Sum(moved)
	}
	return strings.Replace(key, m.former, m.uid, 1), moved, err
}

// move refuses content that points to an object which has not come, or has another hash. key is "" for a record.
func (m *mover) move(key string, content []byte) ([]byte, error) {
	if !store.IsVersionedJSON(content) || !bytes.Contains(content, []byte(m.former)) {
		return content, nil
	}
	for _, object := range store.References(m.former, key, content) {
		if m.sums[object] == "" {
			return nil, archive.Damaged("object %s is missing, or does not match its hash", object.Key)
		}
	}
	return m.mention.ReplaceAllFunc(content, func(found []byte) []byte {
		parts := m.mention.FindSubmatch(found)
		found = bytes.Replace(found, []byte(m.former), []byte(m.uid), 1)
		if sum := m.sums[store.Object{Key: string(parts[1]), Sum: string(parts[2])}]; sum != "" {
			found = bytes.Replace(found, parts[2], []byte(sum), 1)
		}
		return found
	}), nil
}
