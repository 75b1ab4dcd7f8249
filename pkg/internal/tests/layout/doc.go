// Package layout has only tests: those that hold the tree to the floors in docs/internals/code-map.md.
package layout
