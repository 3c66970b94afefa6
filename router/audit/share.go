package audit

import (
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bdi-router/bdi-router/api/problem"
)

// Parts of a party's share of the trail.
const (
	halfShare    = 0.5
	shareAndMore = 1.25
)

// Admit refuses a party that has used its share of the trail. Its call must
// then not be made, as it could not be recorded.
func (t *Trail) Admit(party string) error {
	if used, share := t.Share(party); used > share {
		return problem.TooMany.New("your party's calls have put %s on the audit trail, which is its share; nothing was changed. "+
			"Room returns as entries expire, or when the operator raises --audit-budget", humanize.IBytes(uint64(used))).After(time.Hour)
	}
	return nil
}

// countedPast counts an entry in place of storing it, if its party has used more
// than a part of its share.
func (t *Trail) countedPast(part float64, party string) bool {
	used, share := t.Share(party)
	if party == "" || float64(used) <= part*float64(share) {
		return false
	}
	t.count(refusal{reason: "entries beyond the party's share of the trail", by: party})
	return true
}
