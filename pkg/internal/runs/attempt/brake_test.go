package attempt

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheBrakeGivesUpWithinItsBounds(t *testing.T) {
	for retryAfter, want := range map[time.Duration]time.Duration{0: 63750 * time.Millisecond, 2 * time.Minute: 4 * time.Minute, time.Hour: 0} {
		synctest.Test(t, func(t *testing.T) {
			b, waited := newBrake(), time.Duration(0)
			for b.refused(time.Now(), retryAfter) {
				waited += b.remaining()
				time.Sleep(b.remaining())
			}
			if waited != want {
				t.Errorf("with Retry-After %s it waited %s, want %s", retryAfter, waited, want)
			}
		})
	}
}

func TestARefusalHalvesTheSessionsAndAnswersBringThemBack(t *testing.T) {
	full, cancel := context.WithCancel(t.Context())
	cancel() // so that take does not wait
	b := newBrake()
	places := make([]*place, 8)
	holding := func() (count int) {
		for _, p := range places {
			if p.take(full) == nil {
				count++
			}
		}
		return count
	}
	for i := range places {
		places[i] = b.newPlace()
	}
	before, sent := holding(), time.Now()
	for range places {
		b.refused(sent, 0)
	}
	slowed := holding()
	for range 4 + 5 {
		b.answered()
	}
	if after := holding(); before != 8 || slowed != 4 || after != 6 {
		t.Errorf("sessions went from %d to %d to %d", before, slowed, after)
	}
}
