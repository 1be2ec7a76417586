"""`setup`: the only code that downloads. Each folder here is a Go module that pins a program."""
