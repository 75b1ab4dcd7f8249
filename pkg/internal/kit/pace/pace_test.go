package pace_test

import (
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"evalgate/pkg/internal/kit/pace"
)

func TestNoSecondHoldsMoreThanTheRateAndLittleIsWasted(t *testing.T) {
	const members, callers, each = 7, 3, 20
	for _, rate := range []float64{0.2, 1, 2.5, 10, 333} {
		for _, apart := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				var mutex sync.Mutex
				var went []time.Time
				var all sync.WaitGroup
				pacer := pace.Alone(rate)
				for member := range members {
					if apart {
						pacer = pace.Among(rate, member, members)
					}
					own := pacer
					for range callers {
						all.Go(func() {
							for range each {
								if err := own.Wait(t.Context(), time.Time{}); err != nil {
									t.Error(err)
								}
								mutex.Lock()
								went = append(went, time.Now())
								mutex.Unlock()
							}
						})
					}
				}
				all.Wait()
				slices.SortFunc(went, time.Time.Compare)
				most := int(math.Ceil(rate))
				for i := most; i < len(went); i++ {
					if span := went[i].Sub(went[i-most]); span <= time.Second {
						t.Fatalf("rate %g, apart %t: %d calls in %s", rate, apart, most+1, span)
					}
				}
				if reached := float64(len(went)-1) / went[len(went)-1].Sub(went[0]).Seconds(); reached < 0.94*rate || reached > rate {
					t.Errorf("rate %g, apart %t: reached %g", rate, apart, reached)
				}
			})
		}
	}
}

func TestAMemberThatStartsAgainKeepsTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		for range 11 {
			if err := pace.Among(1, 0, 1).Wait(t.Context(), time.Time{}); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(start); took < 10*time.Second {
			t.Errorf("11 calls in %s", took)
		}
	})
}

func TestATurnThatWouldBeLateIsRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, pacer := range []pace.Pacer{pace.Alone(0.1), pace.Among(0.1, 1, 2)} {
			if err := pacer.Wait(t.Context(), time.Time{}); err != nil {
				t.Fatal(err)
			}
			start := time.Now()
			if err := pacer.Wait(t.Context(), start.Add(time.Second)); !errors.Is(err, pace.ErrTooLate) || time.Since(start) > 0 {
				t.Errorf("%T: %v after %s", pacer, err, time.Since(start))
			}
		}
	})
}
