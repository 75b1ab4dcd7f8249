package runner

import (
	"context"
	"maps"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/datasets/catalog"
)

// A shuffled lane reads its next items in one pass over the dataset, up to these sizes. One by one, each would cost a whole chunk.
const (
	aheadItems = 4096
	aheadBytes = 16 << 20
)

// items reads the dataset's items for one goroutine of a lane.
type items struct {
	worker *worker
	cursor *catalog.Cursor
	// ahead is by scenario, and nil if attempts are asked for in the dataset's order.
	ahead map[int]dataset.Item
}

// inOrder is for attempts that come in order of number.
func (w *worker) inOrder() *items { return &items{worker: w, cursor: w.snapshot.Cursor()} }

// inSequence is for attempts that come as the lane claims them.
func (w *worker) inSequence() *items {
	it := w.inOrder()
	if w.sequence != nil {
		it.ahead = map[int]dataset.Item{}
	}
	return it
}

func (it *items) of(ctx context.Context, number int) (dataset.Item, error) {
	w := it.worker
	scenario := number / w.rec.Run.Trials
	if it.ahead == nil {
		return it.cursor.At(ctx, w.positions[scenario])
	}
	if _, have := it.ahead[scenario]; !have {
		if err := it.readAhead(ctx, w.sequence.Place(number)); err != nil {
			return dataset.Item{}, err
		}
	}
	item := it.ahead[scenario]
	item.Data = slices.Clone(item.Data)
	return item, nil
}

// readAhead replaces what is kept with the items of the lane's attempts from a place on.
func (it *items) readAhead(ctx context.Context, from int) error {
	w := it.worker
	// turns has how soon each scenario is needed.
	turns := map[int]int{}
	for place := from; place < w.rec.Run.Attempts && len(turns) < aheadItems; place += w.rec.Lanes {
		scenario := w.sequence.Number(place) / w.rec.Run.Trials
		if _, listed := turns[scenario]; !listed {
			turns[scenario] = len(turns)
		}
	}
	clear(it.ahead)
	wanted, size := len(turns), 0
	for _, scenario := range slices.Sorted(maps.Keys(turns)) {
		if turns[scenario] >= wanted {
			continue
		}
		item, err := it.cursor.At(ctx, w.positions[scenario])
		if err != nil {
			return err
		}
		it.ahead[scenario] = item
		for size += len(item.Data); size > aheadBytes && wanted > 1; {
			wanted /= 2
			for scenario, item := range it.ahead {
				if turns[scenario] >= wanted {
					size -= len(item.Data)
					delete(it.ahead, scenario)
				}
			}
		}
	}
	return nil
}
