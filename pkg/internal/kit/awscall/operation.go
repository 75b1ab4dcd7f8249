package awscall

import "context"

// Operation is one method of an SDK client. Adapters keep the operations that they call in place of the client:
// in a program that has HTML templates, a client held in an interface links all of its service, which is megabytes.
type Operation[Input, Output, Options any] func(context.Context, *Input, ...func(*Options)) (*Output, error)
