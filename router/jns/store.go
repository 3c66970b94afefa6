package jns

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bdi-router/bdi-router/router/broker"
	"github.com/bdi-router/bdi-router/router/due"
)

const (
	// saveAfter lets a burst of firings have the disk first.
	saveAfter = time.Second
	flushFor  = 10 * time.Second
)

// store is the table of jobs, with the progress that is not written yet laid
// over it. Losing that progress is safe: the work is done again, and finds its
// notifications in the log.
type store struct {
	config Config
	table  *broker.Table[job]
	turns  *broker.Turns
	saves  *due.Agenda

	mu      sync.Mutex
	unsaved map[string]progress
}

// progress is what became of a row. It is void once the row has changed.
type progress struct{ row, job *job }

func newStore(config Config, turns *broker.Turns) *store {
	s := &store{
		config: config, table: broker.NewTable[job](config.State, "job"), turns: turns,
		saves: due.NewAgenda(config.Due, config.Log), unsaved: map[string]progress{},
	}
	s.table.Observe(func(key string, _, _ *job) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if _, ok := s.unsaved[key]; ok {
			delete(s.unsaved, key)
			s.saves.Plan(key, time.Time{})
		}
	})
	return s
}

// get returns a job as it stands, or nil.
func (s *store) get(key string) *job { return s.read(key).job }

func (s *store) read(key string) progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.over(key, s.table.Get(key))
}

// over needs mu.
func (s *store) over(key string, row *job) progress {
	if p := s.unsaved[key]; p.row == row {
		return p
	}
	return progress{row, row}
}

// of yields a party's jobs by key, from an Id on.
func (s *store) of(party, first string) iter.Seq2[string, *job] {
	return func(yield func(string, *job) bool) {
		for key, row := range s.table.From(keyOf(party, first)) {
			if row.Party != party {
				return
			}
			if j := s.get(key); j != nil && !yield(key, j) {
				return
			}
		}
	}
}

// update is Table.Update on the job as it stands. The caller holds its turn.
func (s *store) update(ctx context.Context, key string, change func(*job) (*job, error)) (*job, error) {
	return s.table.Update(ctx, key, func(row *job) (*job, error) {
		s.mu.Lock()
		current := s.over(key, row).job
		s.mu.Unlock()
		return change(current)
	})
}

// saveLater keeps what became of a row, unless that has changed since it was read.
func (s *store) saveLater(p progress) {
	key := p.row.key()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.table.Get(key) != p.row {
		return
	}
	if _, planned := s.unsaved[key]; !planned {
		s.saves.Plan(key, s.config.Due.Now().Add(saveAfter))
	}
	s.unsaved[key] = p
}

func (s *store) save(ctx context.Context, key string) error {
	defer s.turns.Take(key)()
	_, err := s.update(ctx, key, func(j *job) (*job, error) { return j, nil })
	return err
}

func (s *store) run(ctx context.Context) { s.saves.Run(ctx, s.save) }

// flush saves what it can in a short while.
func (s *store) flush(ctx context.Context) {
	s.mu.Lock()
	keys := slices.Collect(maps.Keys(s.unsaved))
	s.mu.Unlock()
	deadline := time.Now().Add(flushFor)
	for i, key := range keys {
		if err := s.save(ctx, key); err != nil || time.Now().After(deadline) {
			s.config.Log.Warn("some firings are not recorded, and the next start looks for them in the log", "jobs", len(keys)-i, "error", err)
			return
		}
	}
}
