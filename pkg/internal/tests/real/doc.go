// Package real tests evalgate against real agent frameworks, at the versions pinned in tools. `make real` installs them
// and runs the tests under the build tag real. The other tests here replay what those frameworks answered.
package real
