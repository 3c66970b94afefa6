package eventlog

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// crash stops the broker under the log, which then cannot settle.
func (f *fixture) crash() {
	f.log.stop()
	f.log.running.Wait()
	f.config.Broker.Stop()
}

func (f *fixture) mustHave(want ...string) {
	f.t.Helper()
	if ids, reach := f.read(Query{Until: f.End()}); !slices.Equal(ids, want) || reach.Gap {
		f.t.Errorf("the log has %v (gap: %v), want %v", ids, reach.Gap, want)
	}
}

func TestWhatWasOnlyInTheJournalOutlastsACrash(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), entries(3+MaxGroup)
	f.append(list[0])
	for group := range slices.Chunk(list[1:], 100) { // enough to be settled on the way
		f.append(group...)
	}
	f.crash()
	f.start()
	if f.mustHave(idsOf(list)...); !f.append(again(list[len(list)-1]))[0] {
		t.Error("the last is not known as a repeat")
	}
}

func TestWhatExpiredInTheJournalIsNotServed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.clock.Move(-f.config.Retention) // as if the router had then been down for so long
	f.append(entries(2)...)
	f.crash()
	f.clock.Move(f.config.Retention)
	f.start()
	fresh := entries(2)
	f.append(fresh...)
	if ids, reach := f.read(Query{Until: f.End()}); !slices.Equal(ids, idsOf(fresh)) || !reach.Gap {
		t.Errorf("the log has %v (gap: %v)", ids, reach.Gap)
	}
}

func TestAReaderFindsWhatIsOnlyInTheJournal(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), entries(4)
	f.append(list[0])
	f.append(list[1:]...)
	f.cache.empty()
	f.mustHave(idsOf(list)...)
}

func TestAnErasedEntryLeavesTheJournalToo(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t).withState(), entries(3)
	f.append(list...)
	f.erase(true, list[1])
	f.crash()
	for _, path := range f.files("jetstream/*/streams/*_1/msgs/*.blk") {
		if block, err := os.ReadFile(path); err != nil || bytes.Contains(block, []byte(list[1].ID)) {
			t.Errorf("%s still has it (%v)", path, err)
		}
	}
	f.start()
	f.withState().mustHave(list[0].ID, list[2].ID)
}

// The groups are spelled out, as they are part of the stored format.
func TestAStoredJournalIsSettledOnce(t *testing.T) {
	t.Parallel()
	frame := func(seq byte, id string) string {
		record := fmt.Sprintf(`{"id":%q,"owner":"terminal","channel":"container"}`, id)
		return "\x00\x00\x00" + string(rune(16+len(record))) + "\x00\x00\x00\x00\x00\x00\x00" + string(rune(seq)) + "\x00\x1f\x00\x00\x00\x00\x00\x00" + record
	}
	for name, c := range map[string]struct {
		groups []string
		damage bool
	}{
		"whole":                  {[]string{frame(2, "b") + frame(3, "c"), frame(4, "d")}, false},
		"half settled":           {[]string{frame(1, "a") + frame(2, "b"), frame(3, "c") + frame(4, "d")}, false},
		"after a log's lost end": {[]string{frame(7, "b") + frame(8, "c"), frame(9, "d")}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, first := newFixture(t), entries(1)[0]
			f.append(first)
			for _, group := range c.groups {
				if _, err := f.config.Broker.JetStream.Publish(t.Context(), "JOURNAL_1", []byte(group)); err != nil {
					t.Fatal(err)
				}
			}
			for range 2 {
				f.restart()
				f.mustHave(first.ID, "b", "c", "d")
			}
			if f.stop(); strings.Contains(f.logged.String(), "damaged") != c.damage {
				t.Errorf("it logged %q", f.logged.String())
			}
		})
	}
}

func TestACrashWhileTheJournalIsEmptiedIsNoDamage(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), entries(2)
	f.append(list...)
	f.stop()
	stream := f.files("jetstream/*/streams/JOURNAL_1")[0]
	// JetStream has moved the new block out, and not yet brought it back.
	if err := os.Rename(filepath.Join(stream, "msgs"), filepath.Join(stream, "__new_msgs__")); err != nil {
		t.Fatal(err)
	}
	f.start()
	f.mustHave(idsOf(list)...)
}
