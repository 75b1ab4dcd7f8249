package web

import (
	"iter"
	"strconv"
)

const pageSize = 50

// pager links a page of a list to its neighbours. Total is 0 when it is not known.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// offset is where the page that was asked for starts. Pages count from 1.
func (v *visit) offset() int { return max(v.number("page")-1, 0) * pageSize }

// pager describes the page that was asked for, on which shown entries stand.
func (v *visit) pager(path string, shown, total int, more bool) pager {
	at := func(page int) string {
		query := v.r.URL.Query()
		query.Del("done")
		query.Del("once")
		query.Set("page", strconv.Itoa(page))
		return path + "?" + query.Encode()
	}
	p, page := pager{First: v.offset() + 1, Last: v.offset() + shown, Total: total}, max(v.number("page"), 1)
	if page > 1 {
		p.Previous = at(page - 1)
	}
	if more {
		p.Next = at(page + 1)
	}
	return p
}

// take returns up to most entries after the first skip, and whether there are more.
func take[T any](entries iter.Seq2[T, error], skip, most int) (taken []T, more bool, _ error) {
	for entry, err := range entries {
		switch {
		case err != nil:
			return nil, false, err
		case skip > 0:
			skip--
		case len(taken) == most:
			return taken, true, nil
		default:
			taken = append(taken, entry)
		}
	}
	return taken, false, nil
}

// pageOf cuts the page that was asked for out of a whole list.
func pageOf[T any](v *visit, path string, all []T) ([]T, pager) {
	from, to := min(v.offset(), len(all)), min(v.offset()+pageSize, len(all))
	return all[from:to], v.pager(path, to-from, len(all), to < len(all))
}
