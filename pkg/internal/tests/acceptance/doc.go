// Package acceptance has only tests and benchmarks: those of the built evalgate command, in processes of its own.
package acceptance
