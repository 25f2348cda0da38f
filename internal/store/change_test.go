package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
)

func TestACommitHasTheEffectOfItsChangesInOrder(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "db"))
	random, want := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for round := range 20 {
		var changes []Change
		for i := range 100 {
			prefix := fmt.Sprint(random.IntN(3), "/")
			switch key := prefix + fmt.Sprint(random.IntN(8)); random.IntN(20) {
			case 0:
				changes = append(changes, DeletePrefix(prefix))
				maps.DeleteFunc(want, func(key, _ string) bool { return strings.HasPrefix(key, prefix) })
			case 1, 2, 3, 4:
				changes = append(changes, Delete(key))
				delete(want, key)
			default:
				want[key] = fmt.Sprint(round, i)
				changes = append(changes, Put(key, []byte(want[key])))
			}
		}
		must(t, db.Commit(changes...))
		got := map[string]string{}
		for record, err := range db.Scan("") {
			must(t, err)
			got[record.Key] = string(record.Value)
		}
		if !maps.Equal(got, want) {
			t.Fatalf("after round %d the store has %v, want %v", round, got, want)
		}
	}
}
