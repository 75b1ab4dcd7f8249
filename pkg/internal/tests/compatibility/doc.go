// Package compatibility has only tests: that what a release offered to programs is still there.
// Each folder of testdata is named for a release's commit, and never changes. scripts/check-api.sh reads its Go exports.
package compatibility
